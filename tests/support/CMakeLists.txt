# Link it with the runtime or pooltune_problem_static, which bring the problem code that it calls.
add_library(pooltune_test_support OBJECT random_request.cpp)
target_link_libraries(pooltune_test_support PRIVATE pooltune_options)
