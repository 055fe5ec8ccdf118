# The rule that writes build_info.cpp, which the target pooltune_search compiles.
if(NOT pooltune_builds_tools)
    add_custom_command(OUTPUT build_info.cpp
        COMMAND ${CMAKE_COMMAND} -E copy ${pooltune_host_prefix}/autotune/build_info.cpp build_info.cpp
        DEPENDS pooltune_host_command ${pooltune_host_prefix}/autotune/build_info.cpp
        VERBATIM)
    return()
endif()

# Stored timings and objects are trusted only while the code that makes kernels is the same.
file(GLOB_RECURSE generator_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
    ${PROJECT_SOURCE_DIR}/problem/*.cpp ${PROJECT_SOURCE_DIR}/problem/*.h
    ${PROJECT_SOURCE_DIR}/schedules/*.cpp ${PROJECT_SOURCE_DIR}/schedules/*.h
    ${PROJECT_SOURCE_DIR}/generators/*.cpp ${PROJECT_SOURCE_DIR}/generators/*.h)
list(TRANSFORM generator_sources PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE generator_paths)
add_custom_command(
    OUTPUT build_info.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DSOURCES=${generator_sources}"
        -DHALIDE_HEADER=${POOLTUNE_HALIDE_INCLUDE}/Halide.h -DOUTPUT=build_info.cpp
        -P ${CMAKE_CURRENT_SOURCE_DIR}/build_info.cmake
    DEPENDS build_info.cmake ${generator_paths} ${POOLTUNE_HALIDE_INCLUDE}/Halide.h
    VERBATIM)
