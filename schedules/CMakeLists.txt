add_library(pooltune_schedules STATIC
    compile_time.cpp estimate.cpp knobs.cpp options.cpp rules.cpp space.cpp tiling.cpp)
target_sources(pooltune_schedules PRIVATE
    gpu/estimate.cpp gpu/footprint.cpp gpu/options.cpp gpu/rules.cpp gpu/tiles.cpp)
target_link_libraries(pooltune_schedules PUBLIC pooltune_problem_static)
