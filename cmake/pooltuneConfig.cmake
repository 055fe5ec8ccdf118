# What find_package(pooltune) reads, in the build tree and in an installed tree.
if(CMAKE_VERSION VERSION_LESS 3.20)
    set(pooltune_FOUND FALSE)
    set(pooltune_NOT_FOUND_MESSAGE "pooltune's package needs CMake 3.20 or later")
    return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)

# Functions keep the policies that they were defined under, whatever the calling project's are.
cmake_policy(VERSION 3.20...3.25)
include("${CMAKE_CURRENT_LIST_DIR}/pooltuneTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/pooltuneTools.cmake" OPTIONAL)

# A package that is cross-compiled, or only the runtime, builds kernels with a pooltune for this machine.
if(NOT TARGET pooltune::command)
    find_program(POOLTUNE_COMMAND pooltune HINTS "${pooltune_command_hint}" NO_CMAKE_FIND_ROOT_PATH
        DOC "A pooltune command of this version that runs on this machine")
    if(POOLTUNE_COMMAND)
        add_executable(pooltune::command IMPORTED)
        set_target_properties(pooltune::command PROPERTIES IMPORTED_LOCATION "${POOLTUNE_COMMAND}")
    endif()
endif()
include("${CMAKE_CURRENT_LIST_DIR}/pooltuneAddKernels.cmake" NO_POLICY_SCOPE)
