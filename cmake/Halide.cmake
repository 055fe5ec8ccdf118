# Imports libHalide directly: Halide's own CMake package needs CMake 3.28, and Debian 12 has 3.25.
set(halide_advice "Install Halide's wheel into the checkout, as scripts/quickstart does:
    python3 -m pip install --no-deps --target \"${PROJECT_SOURCE_DIR}/.deps/halide\" halide==21.0.0
or set Halide_ROOT to a Halide 21 installation, which holds include/Halide.h and a shared libHalide.")

# A Halide that the user names is the only one considered. Nothing is cached, so a new Halide_ROOT takes effect.
set(halide_root ${Halide_ROOT} $ENV{Halide_ROOT})
if(halide_root)
    list(GET halide_root 0 halide_root)
    set(halide_search PATHS ${halide_root} NO_DEFAULT_PATH)
else()
    set(halide_search HINTS ${PROJECT_SOURCE_DIR}/.deps/halide/halide)
endif()
find_path(POOLTUNE_HALIDE_INCLUDE Halide.h ${halide_search} PATH_SUFFIXES include halide/include NO_CACHE)
if(NOT POOLTUNE_HALIDE_INCLUDE)
    message(FATAL_ERROR "pooltune needs Halide 21, and found no Halide.h. ${halide_advice}")
endif()

file(STRINGS ${POOLTUNE_HALIDE_INCLUDE}/Halide.h halide_major REGEX "^#define HALIDE_VERSION_MAJOR " LIMIT_COUNT 1)
if(NOT halide_major MATCHES " 21$")
    message(FATAL_ERROR
        "pooltune needs Halide 21, but ${POOLTUNE_HALIDE_INCLUDE}/Halide.h is from another release. ${halide_advice}")
endif()

# Only beside the header, so that the two are of one release.
get_filename_component(POOLTUNE_HALIDE_PREFIX ${POOLTUNE_HALIDE_INCLUDE} DIRECTORY)
find_library(POOLTUNE_HALIDE_LIBRARY libHalide.so PATHS ${POOLTUNE_HALIDE_PREFIX}
    PATH_SUFFIXES lib64 lib lib/${CMAKE_LIBRARY_ARCHITECTURE} NO_DEFAULT_PATH NO_CACHE)
if(NOT POOLTUNE_HALIDE_LIBRARY)
    message(FATAL_ERROR "pooltune found no libHalide.so under ${POOLTUNE_HALIDE_PREFIX}. ${halide_advice}")
endif()

add_library(pooltune_halide SHARED IMPORTED)
set_target_properties(pooltune_halide PROPERTIES
    IMPORTED_LOCATION ${POOLTUNE_HALIDE_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${POOLTUNE_HALIDE_INCLUDE}
    INTERFACE_COMPILE_DEFINITIONS "HALIDE_ENABLE_RTTI;HALIDE_WITH_EXCEPTIONS")
