add_library(pooltune_runtime_objects OBJECT
    c_api.cpp c_structs.cpp cpu_executor.cpp dispatch.cpp plan.cpp regions.cpp registry.cpp thread_pool.cpp
    tuned_kernel.cpp
    cpu_runner.cpp indices/conversion.cpp indices/conversion_loops.cpp indices/unpool.cpp indices/unpool_loops.cpp
    indices/unpool_tiles.cpp)
# These are kernels, whatever the build type. Their vectors never cross a function's boundary.
set_source_files_properties(general/repeat.cpp general/scatter_loops.cpp indices/conversion_loops.cpp
    indices/unpool_loops.cpp indices/unpool_tiles.cpp PROPERTIES COMPILE_OPTIONS "-O2;-Wno-psabi")
set_property(SOURCE indices/unpool_loops.cpp APPEND PROPERTY COMPILE_OPTIONS -ftree-vectorize)
target_link_libraries(pooltune_runtime_objects PRIVATE pooltune_options)

# Adds the general kernels' driver to those objects, and sets POOLTUNE_GENERAL_OBJECTS to their compiled code.
add_subdirectory(general)
add_subdirectory(gpu)
include(configured.cmake)

add_library(pooltune_runtime STATIC)
add_library(pooltune_runtime_shared SHARED)
foreach(library runtime runtime_shared)
    add_library(pooltune::${library} ALIAS pooltune_${library})
    target_sources(pooltune_${library} PRIVATE
        $<TARGET_OBJECTS:pooltune_runtime_objects> $<TARGET_OBJECTS:pooltune_problem> ${POOLTUNE_GENERAL_OBJECTS})
    target_include_directories(pooltune_${library} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    target_link_libraries(pooltune_${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(pooltune_${library} PROPERTIES
        OUTPUT_NAME pooltune EXPORT_NAME ${library} LINKER_LANGUAGE CXX
        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(pooltune_runtime_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(pooltune_runtime_shared PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,defs LINKER:--gc-sections)
