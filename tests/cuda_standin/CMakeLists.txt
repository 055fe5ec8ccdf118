set(standin_directory ${CMAKE_CURRENT_BINARY_DIR}/driver)

# What a test links to use control.h.
add_library(pooltune_cuda_standin_control INTERFACE)
target_link_libraries(pooltune_cuda_standin_control INTERFACE ${CMAKE_DL_LIBS})
target_compile_definitions(pooltune_cuda_standin_control INTERFACE
    POOLTUNE_CUDA_STANDIN="${standin_directory}/libcuda.so.1"
    POOLTUNE_CUDA_STANDIN_DIRECTORY="${standin_directory}")
