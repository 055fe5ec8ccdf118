# The generators and the command run on the machine that builds, and tuning measures against the general kernels. A
# tree that cannot build such tools takes them from a second tree: POOLTUNE_HOST_BUILD, or one that it makes itself.
#
# Sets pooltune_builds_tools. If that is false, the tools are imported targets, copied under pooltune_host_prefix.
set(POOLTUNE_HOST_BUILD "" CACHE PATH "A native build tree of this checkout, whose generators and command to use")

if(POOLTUNE_GENERAL_KERNELS AND NOT pooltune_is_cross AND NOT POOLTUNE_HOST_BUILD)
    set(pooltune_builds_tools ON)
    return()
endif()
set(pooltune_builds_tools OFF)
set(pooltune_host_prefix ${PROJECT_BINARY_DIR}/host)

# The environment may name the cross compiler, and an outer Make's job server is closed to us.
set(host_cmake ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS)
if(pooltune_is_cross)
    foreach(variable CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_TOOLCHAIN_FILE)
        list(APPEND host_cmake --unset=${variable})
    endforeach()
else()
    list(APPEND host_cmake
        "CC=${CMAKE_C_COMPILER}${CMAKE_C_COMPILER_ARG1}" "CXX=${CMAKE_CXX_COMPILER}${CMAKE_CXX_COMPILER_ARG1}")
endif()
list(APPEND host_cmake ${CMAKE_COMMAND})

if(POOLTUNE_HOST_BUILD)
    set(host_tree ${POOLTUNE_HOST_BUILD})
    if(EXISTS ${host_tree}/CMakeCache.txt)
        load_cache(${host_tree} READ_WITH_PREFIX host_ CMAKE_HOME_DIRECTORY)
    endif()
    file(REAL_PATH "${host_CMAKE_HOME_DIRECTORY}" theirs BASE_DIRECTORY /)
    file(REAL_PATH ${PROJECT_SOURCE_DIR} ours)
    if(NOT theirs STREQUAL ours)
        message(FATAL_ERROR "POOLTUNE_HOST_BUILD is ${host_tree}, but that is not a build tree of ${PROJECT_SOURCE_DIR}")
    endif()
    set(host_configured)
else()
    set(host_tree ${pooltune_host_prefix}/build)
    set(host_configured ${pooltune_host_prefix}/configured)
    list(JOIN pooltune_devices , devices)
    list(JOIN pooltune_types , types)
    set(host_options -DPOOLTUNE_BUILD_TESTS=OFF -DPOOLTUNE_DEVICES=${devices} -DPOOLTUNE_TYPES=${types})
    if(pooltune_is_cross)
        list(APPEND host_options -DPOOLTUNE_TIERS=host)
    else()
        list(JOIN tiers , host_tiers)
        string(REPLACE ";" "\\;" prefixes "${CMAKE_PREFIX_PATH}")
        list(APPEND host_options -DPOOLTUNE_TIERS=${host_tiers} "-DCMAKE_PREFIX_PATH=${prefixes}")
    endif()
    if(Halide_ROOT)
        list(APPEND host_options -DHalide_ROOT=${Halide_ROOT})
    endif()
    add_custom_command(OUTPUT ${host_configured}
        COMMAND ${host_cmake} -S ${PROJECT_SOURCE_DIR} -B ${host_tree} -G ${CMAKE_GENERATOR} --log-level=WARNING
            -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM} ${host_options}
        COMMAND ${CMAKE_COMMAND} -E touch ${host_configured}
        COMMENT "Configuring pooltune's tools for this machine"
        VERBATIM)
endif()

# Builds `target` in the other tree every time, so that it is never stale, and copies those FILES that changed.
function(pooltune_add_host_step name target)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" FILES)
    cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
    set(copies)
    foreach(file IN LISTS arg_FILES)
        list(APPEND copies COMMAND ${CMAKE_COMMAND} -E copy_if_different ${host_tree}/${file} ${pooltune_host_prefix}/${file})
    endforeach()
    list(TRANSFORM arg_FILES PREPEND ${pooltune_host_prefix}/)
    add_custom_target(${name} ALL
        COMMAND ${host_cmake} --build ${host_tree} --parallel ${cores} --target ${target} ${copies}
        DEPENDS ${host_configured} BYPRODUCTS ${arg_FILES} USES_TERMINAL VERBATIM)
endfunction()

function(pooltune_import_tool name step file)
    add_executable(${name} IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${pooltune_host_prefix}/${file})
    add_dependencies(${name} ${step})
endfunction()

pooltune_add_host_step(pooltune_host_command pooltune_command FILES bin/pooltune autotune/build_info.cpp
    libexec/pooltune/pooltune-compile libexec/pooltune/pooltune-worker libexec/pooltune/pooltune-measure)
pooltune_import_tool(pooltune::command pooltune_host_command bin/pooltune)
pooltune_import_tool(pooltune::compile pooltune_host_command libexec/pooltune/pooltune-compile)
pooltune_import_tool(pooltune::worker pooltune_host_command libexec/pooltune/pooltune-worker)

if(POOLTUNE_GENERAL_KERNELS)
    pooltune_add_host_step(pooltune_host_generator pooltune-general FILES generators/general/pooltune-general)
    pooltune_import_tool(pooltune-general pooltune_host_generator generators/general/pooltune-general)
    add_dependencies(pooltune_host_command pooltune_host_generator)  # One build at a time in that tree.
endif()
