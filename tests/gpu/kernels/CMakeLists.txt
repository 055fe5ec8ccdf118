pooltune_add_tests(gpu_kernel_tests
    SOURCES code_test.cpp ptx.cpp reference_test.cpp
    LIBRARIES pooltune_built_kernel pooltune_test_support pooltune_cuda_standin_control)
