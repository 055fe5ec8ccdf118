# Both spend their time in other code, so they are built for a quick compile.
add_compile_options(-O0)

add_executable(pooltune_autoschedule autoschedule.cpp)
target_link_libraries(pooltune_autoschedule PRIVATE pooltune_config pooltune_search pooltune_halide)
get_target_property(halide_library pooltune_halide IMPORTED_LOCATION)
get_filename_component(halide_plugins ${halide_library} DIRECTORY)
target_compile_definitions(pooltune_autoschedule PRIVATE POOLTUNE_HALIDE_PLUGINS="${halide_plugins}")
set_target_properties(pooltune_autoschedule PROPERTIES
    OUTPUT_NAME pooltune-autoschedule RUNTIME_OUTPUT_DIRECTORY ${POOLTUNE_TOOLS_DIRECTORY})

add_executable(pooltune_search_bench main.cpp recorder.cpp recording.cpp replay.cpp rivals.cpp stock.cpp)
target_include_directories(pooltune_search_bench SYSTEM PRIVATE ${POOLTUNE_HALIDE_INCLUDE})
target_link_libraries(pooltune_search_bench PRIVATE
    pooltune_autotune pooltune_command_line pooltune_measure fmt::fmt-header-only)
set_target_properties(pooltune_search_bench PROPERTIES OUTPUT_NAME pooltune-search-bench)
add_dependencies(pooltune_search_bench pooltune_autoschedule pooltune_compile)
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(pooltune_search_bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
