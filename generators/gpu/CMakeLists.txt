# What tuned and general kernels share.
add_library(pooltune_generator_gpu STATIC
    arithmetic.cpp broadcast.cpp choices.cpp devices.cpp reduce.cpp indexing.cpp launch_record.cpp lowering.cpp)
target_link_libraries(pooltune_generator_gpu PUBLIC pooltune_generator_core)
target_precompile_headers(pooltune_generator_gpu REUSE_FROM pooltune_generator_core)

target_sources(pooltune_compile PRIVATE forms.cpp step.cpp thread_tile.cpp)
target_link_libraries(pooltune_compile PRIVATE pooltune_generator_gpu)
