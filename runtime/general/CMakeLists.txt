if(NOT POOLTUNE_GENERAL_KERNELS)
    return()
endif()

set(compiled_objects)
set(compiled_tables)
list(JOIN pooltune_types , types)
foreach(target IN LISTS pooltune_general_targets)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/general-${target})
    add_custom_command(OUTPUT ${stem}.o ${stem}-table.cpp
        COMMAND pooltune-general ${target} ${pooltune_baseline} ${types} ${stem}.o ${stem}-table.cpp
        DEPENDS pooltune-general
        COMMENT "Compiling the general kernels for ${target}"
        VERBATIM)
    list(APPEND compiled_objects ${stem}.o)
    list(APPEND compiled_tables ${stem}-table.cpp)
endforeach()

# One target owns the commands, so that Make runs each once however many libraries take its object.
add_custom_target(pooltune_general_code DEPENDS ${compiled_objects} ${compiled_tables})
add_dependencies(pooltune_runtime_objects pooltune_general_code)
set_source_files_properties(${compiled_objects} ${compiled_tables} TARGET_DIRECTORY pooltune_runtime_objects
    PROPERTIES GENERATED TRUE)

target_sources(pooltune_runtime_objects PRIVATE
    axis.cpp batches.cpp chain.cpp choose.cpp code.cpp gather.cpp recipe.cpp region.cpp repeat.cpp rows.cpp
    scatter.cpp scatter_loops.cpp stage.cpp sweep.cpp sweep_tables.cpp tiling.cpp transposer.cpp tree.cpp ${compiled_tables})
set(POOLTUNE_GENERAL_OBJECTS ${compiled_objects} PARENT_SCOPE)
