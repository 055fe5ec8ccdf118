# Reads the options that trim the runtime, which docs/deployment.md describes, and sets:
#
#   pooltune_devices, pooltune_types   the lists, with `all` spelt out
#   pooltune_general_targets           the CPU tiers and GPUs that get general kernels
#   pooltune_baseline                  the architecture's lowest tier
#   pooltune_is_trimmed                whether anything is left out
#   pooltune_is_cross                  whether this machine cannot run what is built
set(POOLTUNE_DEVICES all CACHE STRING "Devices that the runtime serves: all, or some of cpu, cuda and opencl")
set(POOLTUNE_TIERS all CACHE STRING "CPU tiers that get general kernels: all, host, or a list such as x86-64-v3")
set(POOLTUNE_TYPES all CACHE STRING "Types that get general kernels: all, or a list such as f32;f16")
option(POOLTUNE_GENERAL_KERNELS "Build the general kernels, which run any layer with no tuning" ON)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
    set(known_tiers arm64)
    set(processor aarch64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
    set(known_tiers x86-64 x86-64-v3 x86-64-v4)
    set(processor x86_64)
else()
    message(FATAL_ERROR "pooltune runs on x86_64 and aarch64, but CMAKE_SYSTEM_PROCESSOR is '${CMAKE_SYSTEM_PROCESSOR}'")
endif()
list(GET known_tiers 0 pooltune_baseline)
string(COMPARE NOTEQUAL ${processor} "${CMAKE_HOST_SYSTEM_PROCESSOR}" pooltune_is_cross)
set(pooltune_is_trimmed OFF)

# Sets `result` to those of the remaining arguments that `value` names, in their order.
function(pooltune_read_list result option value)
    string(REPLACE "," ";" wanted "${value}")
    if(wanted STREQUAL "all")
        set(wanted ${ARGN})
    endif()
    set(unknown ${wanted})
    list(REMOVE_ITEM unknown ${ARGN})
    if(wanted STREQUAL "" OR NOT "${unknown}" STREQUAL "")
        list(JOIN ARGN ", " known)
        message(FATAL_ERROR "${option} is '${${option}}', but it must be all, or a list of some of ${known}")
    endif()
    set(chosen)
    foreach(item IN LISTS ARGN)
        if(item IN_LIST wanted)
            list(APPEND chosen ${item})
        else()
            set(pooltune_is_trimmed ON PARENT_SCOPE)
        endif()
    endforeach()
    set(${result} ${chosen} PARENT_SCOPE)
endfunction()

function(pooltune_find_host_tier result)
    if(pooltune_is_cross)
        message(FATAL_ERROR "POOLTUNE_TIERS is host, but this is a cross build: name the tiers instead")
    endif()
    try_run(status compiled SOURCES ${PROJECT_SOURCE_DIR}/problem/target.cpp
        SOURCE_FROM_CONTENT main.cpp [[
            #include <cstdio>
            #include "problem/target.h"
            int main() { std::fputs(name(pooltune::internal::host_target()).data(), stdout); }]]
        NO_CACHE CXX_STANDARD 20 CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}"
        COMPILE_OUTPUT_VARIABLE messages RUN_OUTPUT_VARIABLE tier)
    if(NOT compiled OR NOT status EQUAL 0)
        message(FATAL_ERROR "POOLTUNE_TIERS is host, but the program that finds this CPU's tier failed:\n${messages}")
    endif()
    set(${result} ${tier} PARENT_SCOPE)
endfunction()

set(tiers "${POOLTUNE_TIERS}")
if(tiers STREQUAL "host")
    pooltune_find_host_tier(tiers)
endif()
pooltune_read_list(tiers POOLTUNE_TIERS "${tiers}" ${known_tiers})
pooltune_read_list(pooltune_devices POOLTUNE_DEVICES "${POOLTUNE_DEVICES}" cpu cuda opencl)
pooltune_read_list(pooltune_types POOLTUNE_TYPES "${POOLTUNE_TYPES}" f32 f16 bf16 f64 i8 u8)

if(POOLTUNE_GENERAL_KERNELS)
    string(REPLACE cpu "${tiers}" pooltune_general_targets "${pooltune_devices}")
else()
    set(pooltune_general_targets "")
    set(pooltune_is_trimmed ON)
endif()
