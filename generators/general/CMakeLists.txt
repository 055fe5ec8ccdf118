# Runs only while pooltune is built, so it is not installed.
add_executable(pooltune-general
    arithmetic.cpp gather.cpp gpu_indices.cpp gpu_io.cpp gpu_planes.cpp gpu_pooling.cpp main.cpp rows.cpp sweep.cpp
    transpose.cpp)
target_link_libraries(pooltune-general PRIVATE pooltune_generator_gpu)
target_precompile_headers(pooltune-general REUSE_FROM pooltune_generator_core)
set_target_properties(pooltune-general PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
