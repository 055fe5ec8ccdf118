cmake_minimum_required(VERSION 3.25)
project(pooltune VERSION 0.1.0 LANGUAGES C CXX)

option(POOLTUNE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(POOLTUNE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(POOLTUNE_INSTALL "Add pooltune's files to `cmake --install`" ${PROJECT_IS_TOP_LEVEL})

get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(multi_config)
    message(FATAL_ERROR "Build pooltune with Ninja or Unix Makefiles: under ${CMAKE_GENERATOR}, the command would not "
        "find its tools. A project that uses pooltune through find_package may use any generator.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_EXTENSIONS OFF)

# The build tree has the installed tree's shape, so that the command finds its tools the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(POOLTUNE_TOOLS_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/pooltune)

add_library(pooltune_options INTERFACE)
target_compile_features(pooltune_options INTERFACE cxx_std_20)
target_compile_options(pooltune_options INTERFACE -Wall -Wextra -ffunction-sections -fdata-sections)
# Keeps the checkout's path out of __FILE__, and so out of what is installed.
target_compile_options(pooltune_options INTERFACE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
target_compile_definitions(pooltune_options INTERFACE POOLTUNE_VERSION="${PROJECT_VERSION}")
target_include_directories(pooltune_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/runtime/include)

find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
include(cmake/Halide.cmake)

add_subdirectory(problem)
add_subdirectory(schedules)
add_subdirectory(generators)
add_subdirectory(runtime)
add_subdirectory(measure)
add_subdirectory(autotune)
include(cmake/Package.cmake)

if(POOLTUNE_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
if(POOLTUNE_BUILD_BENCHMARKS)
    add_subdirectory(bench)
endif()
