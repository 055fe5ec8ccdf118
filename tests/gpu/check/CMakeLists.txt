# What scripts/gpu-bundle takes to a machine with a GPU, besides its packs.
add_executable(pooltune_gpu_check graph_test.cpp layers_test.cpp main.cpp overhead.cpp)
target_link_libraries(pooltune_gpu_check PRIVATE pooltune_search pooltune_measure pooltune_test_support GTest::gtest)
target_compile_options(pooltune_gpu_check PRIVATE -O0)
set_source_files_properties(overhead.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(pooltune_gpu_check PROPERTIES UNITY_BUILD ON)
endif()
pooltune_make_portable(pooltune_gpu_check)

# The shared runtime with the C++ library inside, for bench/gpu to load. pooltune_make_portable() would hide its API.
add_library(pooltune_gpu_check_runtime MODULE $<TARGET_OBJECTS:pooltune_problem>)
target_link_libraries(pooltune_gpu_check_runtime PRIVATE pooltune_runtime)
target_link_options(pooltune_gpu_check_runtime PRIVATE LINKER:--undefined=pooltune_plan_create
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/runtime/exports.map LINKER:-z,defs,--gc-sections
    -static-libstdc++ -static-libgcc)

set_target_properties(pooltune_gpu_check PROPERTIES
    OUTPUT_NAME pooltune-gpu-check RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set_target_properties(pooltune_gpu_check_runtime PROPERTIES
    OUTPUT_NAME pooltune-portable LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests LINKER_LANGUAGE CXX)

add_test(NAME GpuCheck.OpenCl COMMAND pooltune_gpu_check opencl --max-elements 200000 --random-layers 10)

foreach(step Bundle Rehearsal Faults Python Peers)
    add_test(NAME GpuCheck.${step} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/rehearsal.sh ${step}
        ${PROJECT_BINARY_DIR} $<TARGET_FILE_DIR:pooltune_cuda_standin>)
endforeach()
set_tests_properties(GpuCheck.Bundle PROPERTIES FIXTURES_SETUP gpu_bundle)
set_tests_properties(GpuCheck.Rehearsal GpuCheck.Faults GpuCheck.Python GpuCheck.Peers PROPERTIES
    FIXTURES_REQUIRED gpu_bundle SKIP_RETURN_CODE 77)
