pooltune_add_tests(autotune_tests
    SOURCES command_test.cpp config_test.cpp faults_test.cpp goals_test.cpp gpu_test.cpp pack_test.cpp replay_test.cpp
        report_test.cpp results_test.cpp runner_test.cpp search_test.cpp shard_test.cpp varying_test.cpp
        workload_test.cpp writes_test.cpp ../../bench/search/recording.cpp ../../bench/search/replay.cpp
    LIBRARIES pooltune_autotune pooltune_measure pooltune_cuda_standin_control nlohmann_json::nlohmann_json)
add_library(pooltune_failing_write MODULE failing_write.c)
add_dependencies(autotune_tests pooltune_command pooltune_failing_write)
target_compile_definitions(autotune_tests PRIVATE
    POOLTUNE_COMMAND="$<TARGET_FILE:pooltune_command>"
    POOLTUNE_COMPILE="$<TARGET_FILE:pooltune_compile>"
    POOLTUNE_WORKER="$<TARGET_FILE:pooltune_worker>"
    POOLTUNE_FAILING_WRITE="$<TARGET_FILE:pooltune_failing_write>"
    POOLTUNE_CC="${CMAKE_C_COMPILER}"
    POOLTUNE_CXX="${CMAKE_CXX_COMPILER}"
    POOLTUNE_ROOT="${PROJECT_SOURCE_DIR}"
    POOLTUNE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(autotune_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
