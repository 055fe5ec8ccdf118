cmake_minimum_required(VERSION 3.20)
project(engine LANGUAGES C)

find_package(pooltune REQUIRED)
find_package(Threads REQUIRED)

# To ship the same kernels from every build, commit tuned.yaml and write TUNED tuned.yaml here instead.
set(BUDGET 3s CACHE STRING "How long to tune each kernel")
pooltune_add_kernels(engine_kernels CONFIG model.yaml BUDGET ${BUDGET} THREADS 2)

add_executable(engine main.c pool.c)
target_compile_features(engine PRIVATE c_std_11)
target_link_libraries(engine PRIVATE engine_kernels Threads::Threads m)
target_link_options(engine PRIVATE LINKER:--gc-sections)
