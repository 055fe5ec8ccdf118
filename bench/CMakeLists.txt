find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(dnnl 3 CONFIG QUIET)

add_executable(pooltune_bench comparison.cpp main.cpp overhead.cpp summary.cpp)
target_link_libraries(pooltune_bench PRIVATE
    pooltune_measure pooltune_config benchmark::benchmark CLI11::CLI11 fmt::fmt)
set_target_properties(pooltune_bench PROPERTIES OUTPUT_NAME pooltune-bench)
set_source_files_properties(main.cpp summary.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Nothing in them is timed.

if(dnnl_FOUND AND DNNL_CPU_RUNTIME STREQUAL "OMP")
    target_sources(pooltune_bench PRIVATE onednn.cpp)
    target_link_libraries(pooltune_bench PRIVATE DNNL::dnnl)
    # conda-forge's build needs a newer libstdc++ and libgomp than the compiler's, which the run path finds beside it.
    target_link_options(pooltune_bench PRIVATE -fopenmp LINKER:--allow-shlib-undefined)
else()
    message(WARNING "Found no oneDNN 3 with OpenMP threads, so pooltune-bench will have no peer. Set dnnl_ROOT.")
    target_sources(pooltune_bench PRIVATE no_onednn.cpp)
endif()
