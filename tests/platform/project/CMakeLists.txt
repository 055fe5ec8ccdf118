# One model's pooling in a C program. With CHECKOUT, pooltune is a subdirectory, and otherwise a package.
cmake_minimum_required(VERSION 3.25)
project(probe LANGUAGES C)

if(CHECKOUT)
    add_subdirectory("${CHECKOUT}" pooltune EXCLUDE_FROM_ALL)
else()
    find_package(pooltune REQUIRED)
endif()

if(TUNED)
    pooltune_add_kernels(model_kernels TUNED "${TUNED}")
else()
    pooltune_add_kernels(model_kernels CONFIG model.yaml BUDGET 0s)
endif()
add_executable(probe probe.c)
target_link_libraries(probe PRIVATE model_kernels)
target_link_options(probe PRIVATE LINKER:--gc-sections -s)
