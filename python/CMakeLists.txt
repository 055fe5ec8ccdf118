# The Python package. In the build tree it is python/pooltune, and needs no installing.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG HINTS ${nanobind_folder})
if(NOT nanobind_FOUND)
    message(FATAL_ERROR "POOLTUNE_BUILD_PYTHON needs nanobind 3: ${Python_EXECUTABLE} -m pip install 'nanobind>=3,<4'")
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/pooltune)
nanobind_add_module(pooltune_python NB_SUPPRESS_WARNINGS
    native/array.cpp native/array_call.cpp native/array_plan.cpp native/module.cpp)
target_link_libraries(pooltune_python PRIVATE pooltune_options pooltune_runtime ${CMAKE_DL_LIBS})
# Another copy of the runtime in the process must not take this one's calls.
target_link_options(pooltune_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(pooltune_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/pooltune pooltune/*)
foreach(source IN LISTS sources)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pooltune/${source} ${package}/${source} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

# A wheel has the whole installed tree inside the package.
if(SKBUILD)
    install(TARGETS pooltune_python DESTINATION .)
endif()
