# Link it with the runtime or pooltune_problem_static, which bring the problem code that it calls.
add_library(pooltune_test_support OBJECT random_request.cpp)
target_link_libraries(pooltune_test_support PRIVATE pooltune_options)

add_library(pooltune_lone_nan STATIC lone_nan.cpp)
target_link_libraries(pooltune_lone_nan PUBLIC pooltune_measure)

add_library(pooltune_marker_library MODULE marker_library.cpp)
target_link_libraries(pooltune_marker_library PRIVATE pooltune_options)
set_target_properties(pooltune_marker_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
