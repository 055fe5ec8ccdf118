add_executable(pooltune_compile
    axis_pool.cpp broadcast.cpp by_axes.cpp constant_lanes.cpp gather.cpp gather_from_xy.cpp generator.cpp
    kernel_io.cpp main.cpp masks.cpp promote.cpp
    reduce.cpp registers.cpp scatter.cpp scatter_in_place.cpp tile.cpp tile_loops.cpp tile_prefetch.cpp
    tile_varying.cpp windows.cpp)
target_link_libraries(pooltune_compile PRIVATE pooltune_generator_core pooltune_schedules nlohmann_json::nlohmann_json)
target_precompile_headers(pooltune_compile REUSE_FROM pooltune_generator_core)
set_target_properties(pooltune_compile PROPERTIES
    OUTPUT_NAME pooltune-compile RUNTIME_OUTPUT_DIRECTORY ${POOLTUNE_TOOLS_DIRECTORY})
