add_library(pooltune_schedules STATIC estimate.cpp knobs.cpp options.cpp rules.cpp space.cpp tiling.cpp)
target_link_libraries(pooltune_schedules PUBLIC pooltune_problem_static)
