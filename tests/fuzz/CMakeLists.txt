# The libFuzzer targets, as a project of their own, since they need clang and instrument all the code that they call.
# scripts/fuzz builds and runs them.
cmake_minimum_required(VERSION 3.25)
project(pooltune_fuzz LANGUAGES C CXX)

add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -gline-tables-only)
add_link_options(-fsanitize=address,undefined)
get_filename_component(root ../.. ABSOLUTE)
add_subdirectory(${root} pooltune EXCLUDE_FROM_ALL)

# A tree that takes its tools from POOLTUNE_HOST_BUILD leaves these out.
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(yaml_library yaml-cpp REQUIRED)
set(readers config.cpp tuned_file.cpp workload.cpp yaml_file.cpp)
list(TRANSFORM readers PREPEND ${root}/autotune/)
add_library(readers STATIC ${readers})
target_link_libraries(readers PUBLIC pooltune_search PRIVATE fmt::fmt-header-only ${yaml_library})
set_target_properties(readers PROPERTIES UNITY_BUILD ON)

foreach(name config results plan)
    add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
    target_link_libraries(${name}_fuzzer PRIVATE pooltune_options -fsanitize=fuzzer)
endforeach()
target_link_libraries(config_fuzzer PRIVATE readers)
target_link_libraries(results_fuzzer PRIVATE readers)
target_link_libraries(plan_fuzzer PRIVATE pooltune_runtime)
