# The command spends its time waiting for its children, so it is built for a quick compile.
add_compile_options(-O0)
# Nearly all of these files' compile time is in the headers that they share. -DCMAKE_UNITY_BUILD=OFF parts them.
if(NOT DEFINED CMAKE_UNITY_BUILD)
    set(CMAKE_UNITY_BUILD ON)
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

# A pack's programs run where only glibc is installed. So fmt is used as headers, and pooltune_text and pooltune_search
# have all that `measure` needs and nothing that uses yaml-cpp.
add_library(pooltune_text STATIC message.cpp quantities.cpp yaml.cpp)
target_link_libraries(pooltune_text PUBLIC pooltune_problem_static PRIVATE fmt::fmt-header-only)

include(build_info_rule.cmake)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(pooltune_search STATIC
    child.cpp conditions.cpp files.cpp forecast.cpp goals.cpp interrupt.cpp kernel_task.cpp known_winners.cpp
    measure_command.cpp object_store.cpp output_folder.cpp pack.cpp process_lab.cpp progress.cpp relay.cpp search.cpp
    searcher.cpp stopwatch.cpp table.cpp time_shares.cpp trial_log.cpp tune_report.cpp tuner.cpp worker_client.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/build_info.cpp)
target_link_libraries(pooltune_search
    PUBLIC pooltune_text pooltune_schedules
    PRIVATE pooltune_runtime fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_library(pooltune_command_line STATIC command_line.cpp)
target_link_libraries(pooltune_command_line PUBLIC pooltune_search PRIVATE CLI11::CLI11)

add_executable(pooltune_pack_measure measure_main.cpp)
target_link_libraries(pooltune_pack_measure PRIVATE pooltune_command_line)
set_target_properties(pooltune_pack_measure PROPERTIES
    OUTPUT_NAME pooltune-measure RUNTIME_OUTPUT_DIRECTORY ${POOLTUNE_TOOLS_DIRECTORY})

# For a program that is copied to another machine. gold would export parts of its libstdc++, which breaks the compiler
# in an OpenCL driver that it loads.
function(pooltune_make_portable program)
    target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--exclude-libs,ALL)
endfunction()
pooltune_make_portable(pooltune_pack_measure)
pooltune_make_portable(pooltune_worker)

# The rest is the command, which runs only on the machine that builds.
if(NOT pooltune_builds_tools)
    return()
endif()

find_package(yaml-cpp 0.7 REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp)  # The name it has from 0.8 on.
    add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

add_library(pooltune_config STATIC config.cpp workload.cpp yaml_file.cpp)
target_link_libraries(pooltune_config PUBLIC pooltune_text PRIVATE fmt::fmt-header-only yaml-cpp::yaml-cpp)

add_library(pooltune_autotune STATIC
    bench_command.cpp build_command.cpp builder.cpp check_command.cpp compiled_candidates.cpp descriptors.cpp
    linker.cpp merge_command.cpp pack_command.cpp packer.cpp progress_chart.cpp report_command.cpp report_page.cpp
    runner.cpp save_winners.cpp toolchain.cpp tune_command.cpp tuned_file.cpp)
target_link_libraries(pooltune_autotune
    PUBLIC pooltune_config pooltune_search
    PRIVATE pooltune_runtime fmt::fmt-header-only nlohmann_json::nlohmann_json)

foreach(script import_onnx onnx_attributes onnx_config onnx_graph)
    configure_file(../python/importer/${script}.py ${POOLTUNE_TOOLS_DIRECTORY}/onnx/${script}.py COPYONLY)
endforeach()

add_executable(pooltune_command import_command.cpp main.cpp)
target_link_libraries(pooltune_command PRIVATE pooltune_autotune pooltune_command_line)
set_target_properties(pooltune_command PROPERTIES OUTPUT_NAME pooltune)
add_dependencies(pooltune_command pooltune_compile pooltune_worker pooltune_pack_measure)
