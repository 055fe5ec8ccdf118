add_library(pooltune_measure STATIC
    elements.cpp expected.cpp floor.cpp footprint.cpp memory.cpp patterns.cpp public_api.cpp reference.cpp
    reference_indices.cpp rig.cpp samples.cpp statistics.cpp timing.cpp
    timing_tensors.cpp varying_sizes.cpp verify.cpp
    gpu/cuda_gpu.cpp gpu/cuda_graph.cpp gpu/gpu.cpp gpu/opencl_gpu.cpp gpu/timing.cpp gpu/verify.cpp)
target_link_libraries(pooltune_measure PUBLIC pooltune_options pooltune_runtime)
# In every build type: these loops run for each candidate of a search, and the floor is a yardstick.
target_compile_options(pooltune_measure PRIVATE -O2)

add_executable(pooltune_worker worker.cpp)
target_link_libraries(pooltune_worker PRIVATE pooltune_measure nlohmann_json::nlohmann_json)
set_target_properties(pooltune_worker PROPERTIES
    OUTPUT_NAME pooltune-worker RUNTIME_OUTPUT_DIRECTORY ${POOLTUNE_TOOLS_DIRECTORY})
