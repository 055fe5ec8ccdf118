find_package(fmt 9 REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # The name it has from 0.8 on.
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# The command spends its time waiting for its children, so it is built for a quick compile.
add_compile_options(-O0)

add_library(pooltune_config STATIC config.cpp message.cpp workload.cpp yaml.cpp yaml_file.cpp)
target_link_libraries(pooltune_config PUBLIC pooltune_problem_static PRIVATE fmt::fmt yaml-cpp::yaml-cpp)
