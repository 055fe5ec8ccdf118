if(NOT POOLTUNE_GENERAL_KERNELS OR (pooltune_is_trimmed AND pooltune_builds_tools))
    message(FATAL_ERROR "The tests need the whole runtime: trim nothing, or set POOLTUNE_BUILD_TESTS=OFF")
endif()

if(pooltune_is_cross)
    set(POOLTUNE_GTEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources, for a cross build's tests")
    set(INSTALL_GTEST OFF)
    add_subdirectory(${POOLTUNE_GTEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
    foreach(library gtest gmock gmock_main)
        target_compile_options(${library} PRIVATE -O0)
    endforeach()
    foreach(library gtest gmock_main)
        if(NOT TARGET GTest::${library})
            add_library(GTest::${library} ALIAS ${library})
        endif()
    endforeach()
else()
    find_package(GTest REQUIRED)
endif()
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

# A test that is a script in the calling folder, and starts with consumer/common.sh.
function(pooltune_add_script_test name generator script)
    cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_directory)
    set(environment
        "SOURCE_TREE=${PROJECT_SOURCE_DIR}" "BUILD_TREE=${PROJECT_BINARY_DIR}" "LIBDIR=${CMAKE_INSTALL_LIBDIR}"
        "HALIDE_PREFIX=${POOLTUNE_HALIDE_PREFIX}" "TEST_NAME=${name}" "CMAKE_GENERATOR=${generator}"
        "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}" "CXX=${CMAKE_CXX_COMPILER}${CMAKE_CXX_COMPILER_ARG1}")
    add_test(NAME ${name} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES
        TIMEOUT 300 ENVIRONMENT "${environment}" ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${cmake_directory})
endfunction()

# A cross build has only the tests of what runs on its target.
set(folders support problem schedules runtime general tuned)
if(pooltune_builds_tools)
    list(APPEND folders emulated measure cuda_standin gpu autotune consumer platform)
endif()
foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
endforeach()
if(POOLTUNE_BUILD_PYTHON)
    add_subdirectory(python)
endif()
