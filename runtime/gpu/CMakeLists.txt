target_sources(pooltune_runtime_objects PRIVATE
    cuda_driver.cpp cuda_executor.cpp general_launches.cpp general_layer.cpp launches.cpp opencl_driver.cpp
    opencl_executor.cpp opencl_program.cpp)
