add_library(pooltune_problem OBJECT geometry.cpp problem.cpp target.cpp varying.cpp view.cpp)
target_link_libraries(pooltune_problem PUBLIC pooltune_options)

# The same code for the tools. The runtime's libraries take the objects in whole instead.
add_library(pooltune_problem_static STATIC)
target_link_libraries(pooltune_problem_static PUBLIC pooltune_problem)
