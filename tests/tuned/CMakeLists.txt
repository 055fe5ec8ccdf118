add_library(pooltune_built_kernel STATIC built_kernel.cpp)
target_link_libraries(pooltune_built_kernel
    PUBLIC pooltune_measure pooltune_schedules PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(pooltune_built_kernel PRIVATE -O0)
target_compile_definitions(pooltune_built_kernel PRIVATE
    POOLTUNE_COMPILE_TOOL="$<TARGET_FILE:pooltune::compile>" POOLTUNE_LINKER="${CMAKE_LINKER}")
add_dependencies(pooltune_built_kernel pooltune::compile)

pooltune_add_tests(tuned_tests
    SOURCES directed_test.cpp random_test.cpp varying_test.cpp
    LIBRARIES pooltune_built_kernel pooltune_lone_nan pooltune_test_support)
