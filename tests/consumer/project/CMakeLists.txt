# A C-only project with two kernel libraries in one program. Neither name is a C identifier.
cmake_minimum_required(VERSION 3.20)
project(consumer LANGUAGES C)

find_package(pooltune REQUIRED)

set(BUDGET 100ms CACHE STRING "How long to tune each kernel of max-kernels")
if(TUNED)
    pooltune_add_kernels(max-kernels TUNED "${TUNED}" ${RUNTIME})
else()
    pooltune_add_kernels(max-kernels CONFIG max.yaml BUDGET ${BUDGET} THREADS 1 ${RUNTIME})
endif()
add_subdirectory(nested)

add_executable(program main.c)
target_link_libraries(program PRIVATE max-kernels 1d.avg)

# Links only if the kernels and the runtime are position-independent.
add_library(plugin MODULE main.c)
target_link_libraries(plugin PRIVATE max-kernels 1d.avg)
