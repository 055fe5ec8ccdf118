find_package(GTest REQUIRED)
include(GoogleTest)

# One test program for a folder of tests.
function(pooltune_add_tests name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE pooltune_options GTest::gmock_main ${arg_LIBRARIES})
    target_compile_options(${name} PRIVATE -O0)  # Tests spend their time in the code they call.
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

foreach(folder support problem schedules measure runtime general tuned cuda_standin gpu autotune consumer)
    add_subdirectory(${folder})
endforeach()
