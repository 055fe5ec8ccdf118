# Defines what build_info.h declares. Run at build time with ROOT, SOURCES (relative to it), HALIDE_HEADER and OUTPUT.
set(manifest "")
foreach(source IN LISTS SOURCES)
    file(SHA256 "${ROOT}/${source}" hash)
    string(APPEND manifest "${source} ${hash}\n")
endforeach()
string(SHA256 generator "${manifest}")
string(SUBSTRING ${generator} 0 16 generator)

file(STRINGS "${HALIDE_HEADER}" halide REGEX "^#define HALIDE_VERSION_(MAJOR|MINOR|PATCH) " LIMIT_COUNT 3)
list(TRANSFORM halide REPLACE ".* " "")
list(JOIN halide . halide)

file(READ "${ROOT}/problem/kernel_abi.h" abi)

file(WRITE "${OUTPUT}" "#include \"autotune/build_info.h\"

const char *const pooltune::internal::generator_version = \"${generator}\";
const char *const pooltune::internal::halide_version = \"${halide}\";
const char *const pooltune::internal::kernel_abi_source = R\"abi(${abi})abi\";
")
