pooltune_add_tests(problem_tests
    SOURCES geometry_test.cpp refusal_test.cpp view_test.cpp
    LIBRARIES pooltune_problem_static pooltune_test_support nlohmann_json::nlohmann_json)
