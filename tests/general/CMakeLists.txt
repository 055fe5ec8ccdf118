pooltune_add_tests(general_test
    SOURCES check.cpp forms_test.cpp kinds_test.cpp large_test.cpp lone_nan_test.cpp random_test.cpp sweep_test.cpp
    LIBRARIES pooltune_lone_nan pooltune_measure pooltune_test_support)

# The runtime lives beside other Halide runtimes, so the kernels may neither define nor need any part of one.
add_test(NAME GeneralSymbols.NoHalideRuntime COMMAND ${CMAKE_NM} --extern-only $<TARGET_FILE:pooltune_runtime>)
set_tests_properties(GeneralSymbols.NoHalideRuntime PROPERTIES
    PASS_REGULAR_EXPRESSION " T pooltune_general_(x86_64_v4|arm64)_" FAIL_REGULAR_EXPRESSION " halide_|6Halide")

add_test(NAME GeneralSymbols.NotExported COMMAND ${CMAKE_NM} --dynamic $<TARGET_FILE:pooltune_runtime_shared>)
set_tests_properties(GeneralSymbols.NotExported PROPERTIES
    PASS_REGULAR_EXPRESSION " T pooltune_forward" FAIL_REGULAR_EXPRESSION "pooltune_general")
