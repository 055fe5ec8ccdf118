# The header-only libraries that the worker and a pack's `measure` use.
if(NOT pooltune_is_cross)
    find_package(nlohmann_json 3.11 REQUIRED)
    find_package(CLI11 2.1 REQUIRED)
    find_package(fmt 9 REQUIRED)
    return()
endif()

# Their CMake packages are tied to this machine's architecture, but their headers serve any. Each is reached through a
# link of its own, so that the rest of this machine's headers stay hidden from the cross compiler.
function(pooltune_borrow_headers target header)
    if(TARGET ${target})
        return()
    endif()
    find_path(found ${header} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
    if(NOT found)
        message(FATAL_ERROR "pooltune needs ${header} on the machine that builds. Install it, or add to CMAKE_PREFIX_PATH.")
    endif()
    cmake_path(GET header PARENT_PATH folder)
    set(links ${PROJECT_BINARY_DIR}/host/include)
    file(MAKE_DIRECTORY ${links})
    file(CREATE_LINK ${found}/${folder} ${links}/${folder} SYMBOLIC)
    add_library(${target} INTERFACE IMPORTED)
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES ${links} INTERFACE_COMPILE_DEFINITIONS "${ARGN}")
endfunction()

pooltune_borrow_headers(nlohmann_json::nlohmann_json nlohmann/json.hpp)
pooltune_borrow_headers(CLI11::CLI11 CLI/App.hpp)
pooltune_borrow_headers(fmt::fmt-header-only fmt/core.h FMT_HEADER_ONLY=1)
