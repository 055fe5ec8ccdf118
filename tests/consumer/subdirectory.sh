#!/usr/bin/env bash
# add_subdirectory. Building pooltune a second time would take minutes, so this checks what Ninja plans to do.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$SOURCE_TREE/tests/consumer/project" source
# shellcheck disable=SC2016 # The variable is for CMake to expand.
sed -i 's/^find_package(pooltune.*/add_subdirectory("${CHECKOUT}" pooltune EXCLUDE_FROM_ALL)/' source/CMakeLists.txt
configure source build "" -DCHECKOUT="$SOURCE_TREE" -DHalide_ROOT="$HALIDE_PREFIX"

ninja -C build -t commands max-kernels >plan.txt
for tool in bin/pooltune libexec/pooltune/pooltune-{compile,worker}; do expect_text plan.txt "-o pooltune/$tool "; done
expect_text plan.txt "--name max_kernels"
grep -qx 'CMAKE_BUILD_TYPE:STRING=' build/CMakeCache.txt || fail "pooltune changed its parent's build type"
[[ ! -e build/pooltune/tests ]] || fail "pooltune added its tests to its parent"

mkdir -p halide/include
expect_error "found no Halide.h. Install Halide's wheel" cmake -B build -S source -DHalide_ROOT="$PWD/halide"
echo "#define HALIDE_VERSION_MAJOR 20" >halide/include/Halide.h
expect_error "Halide.h is from another release" cmake -B build -S source
echo "#define HALIDE_VERSION_MAJOR 21" >halide/include/Halide.h
expect_error "found no libHalide.so under" cmake -B build -S source
