# CUDA runs on the stand-in, and OpenCL on the machine's own device or else PoCL.
find_package(OpenCL REQUIRED)

pooltune_add_tests(gpu_runtime_tests
    SOURCES allocations.cpp cuda_test.cpp general_test.cpp indices_test.cpp kernels/ptx.cpp measure_test.cpp
        no_driver_test.cpp opencl_test.cpp
    LIBRARIES pooltune_measure pooltune_test_support pooltune_cuda_standin_control nlohmann_json::nlohmann_json
        OpenCL::OpenCL)
add_dependencies(gpu_runtime_tests pooltune_worker)
target_compile_definitions(gpu_runtime_tests PRIVATE
    WORKER="$<TARGET_FILE:pooltune_worker>" SCRATCH="${CMAKE_CURRENT_BINARY_DIR}/scratch")

add_subdirectory(check)
add_subdirectory(kernels)
