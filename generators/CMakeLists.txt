# Only executables use this code, and they can share its precompiled header only if their flags are the same.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

# Generator code runs once per kernel and spends its time inside libHalide, so it is built for a quick compile.
add_library(pooltune_generator_core STATIC element.cpp lp.cpp reducer.cpp)
target_link_libraries(pooltune_generator_core PUBLIC pooltune_problem_static pooltune_halide)
target_compile_options(pooltune_generator_core PUBLIC -O0)
target_precompile_headers(pooltune_generator_core PRIVATE <Halide.h>)

add_subdirectory(general)
add_subdirectory(tuned)
add_subdirectory(gpu)
