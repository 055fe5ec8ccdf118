pooltune_add_tests(general_test
    SOURCES check.cpp random_test.cpp
    LIBRARIES pooltune_measure pooltune_test_support)
