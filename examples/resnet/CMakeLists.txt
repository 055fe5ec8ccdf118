cmake_minimum_required(VERSION 3.20)
project(resnet LANGUAGES CXX)

find_package(pooltune REQUIRED)

add_library(layers STATIC layers.cpp)
target_compile_features(layers PUBLIC cxx_std_20)
target_compile_options(layers PRIVATE -O2)  # In any build type, to be fair to the plain loops that it times.
target_link_libraries(layers PUBLIC pooltune::runtime)

# Tunes while this project builds, and links the winners in.
set(BUDGET 3s CACHE STRING "How long to tune each kernel")
pooltune_add_kernels(model_kernels CONFIG model.yaml BUDGET ${BUDGET})
add_executable(resnet_linked linked.cpp)
target_link_libraries(resnet_linked PRIVATE layers model_kernels)

# Needs no tuning to build: it loads a kernels.so when it runs.
add_executable(resnet_loaded loaded.cpp)
target_link_libraries(resnet_loaded PRIVATE layers)
