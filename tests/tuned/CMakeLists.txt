pooltune_add_tests(tuned_tests
    SOURCES built_kernel.cpp directed_test.cpp random_test.cpp
    LIBRARIES pooltune_measure pooltune_schedules pooltune_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(tuned_tests PRIVATE POOLTUNE_COMPILE_TOOL="$<TARGET_FILE:pooltune_compile>")
add_dependencies(tuned_tests pooltune_compile)
