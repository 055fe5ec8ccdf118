# Only scripts/avx512-check builds it.
add_executable(emulated_check EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(emulated_check PRIVATE
    pooltune_options pooltune_built_kernel pooltune_lone_nan pooltune_test_support nlohmann_json::nlohmann_json)
set_target_properties(emulated_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
