cmake_minimum_required(VERSION 3.20)
project(minimal LANGUAGES CXX)

find_package(pooltune REQUIRED)

add_executable(minimal main.cpp)
target_compile_features(minimal PRIVATE cxx_std_20)
target_link_libraries(minimal PRIVATE pooltune::runtime)
