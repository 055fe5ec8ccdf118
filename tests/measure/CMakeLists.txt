pooltune_add_tests(measure_tests
    SOURCES reference_test.cpp timing_test.cpp verify_test.cpp worker_test.cpp
    LIBRARIES pooltune_measure pooltune_test_support nlohmann_json::nlohmann_json)
add_dependencies(measure_tests pooltune_worker pooltune_marker_library)
target_compile_definitions(measure_tests PRIVATE
    WORKER="$<TARGET_FILE:pooltune_worker>" MARKER_LIBRARY="$<TARGET_FILE:pooltune_marker_library>")
