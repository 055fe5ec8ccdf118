find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(dnnl 3 CONFIG QUIET)

add_executable(pooltune_bench agreement.cpp comparison.cpp costs.cpp job.cpp main.cpp python_peer.cpp summary.cpp)
target_link_libraries(pooltune_bench PRIVATE
    pooltune_measure pooltune_config pooltune_search benchmark::benchmark CLI11::CLI11 fmt::fmt
    nlohmann_json::nlohmann_json)
target_compile_definitions(pooltune_bench PRIVATE POOLTUNE_PEER_SERVER="${CMAKE_CURRENT_SOURCE_DIR}/peers/serve.py")
set_target_properties(pooltune_bench PROPERTIES OUTPUT_NAME pooltune-bench)
# Nothing in these is timed.
set_source_files_properties(main.cpp python_peer.cpp summary.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(dnnl_FOUND AND DNNL_CPU_RUNTIME STREQUAL "OMP")
    target_sources(pooltune_bench PRIVATE onednn.cpp)
    target_link_libraries(pooltune_bench PRIVATE DNNL::dnnl)
    # conda-forge's build needs a newer libstdc++ and libgomp than the compiler's, which the run path finds beside it.
    target_link_options(pooltune_bench PRIVATE -fopenmp LINKER:--allow-shlib-undefined)
else()
    message(WARNING "Found no oneDNN 3 with OpenMP threads, so pooltune-bench will lack that peer. Set dnnl_ROOT.")
    target_sources(pooltune_bench PRIVATE no_onednn.cpp)
endif()

add_subdirectory(search)
