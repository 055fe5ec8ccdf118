#!/usr/bin/env bash
# CPack's archives, unpacked: the whole one through find_package, and the runtime alone through pkg-config.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

cpack --config "$BUILD_TREE/CPackConfig.cmake" -B archives -D CPACK_ARCHIVE_COMPONENT_INSTALL=ON
mkdir runtime whole
tar -xf archives/pooltune-*-runtime.tar.gz -C runtime --strip-components 1
for archive in archives/*.tar.gz; do tar -xf "$archive" -C whole --strip-components 1; done
rm -r archives

cp -r "$SOURCE_TREE/tests/consumer/project" source
configure source build "$PWD/whole"
cmake --build build
build/program >output.txt
expect_text output.txt "tuned kernel 'layer'"

find runtime -iname '*halide*' -o -name bin -o -name libexec >extra.txt
[[ ! -s extra.txt ]] || fail "the runtime's archive has $(<extra.txt)"
configure "$SOURCE_TREE/examples/minimal" minimal "$PWD/runtime"
cmake --build minimal
minimal/minimal

# link NAME [PKG_CONFIG_OPTION LINK_OPTION]. The paths are relative, so they have no spaces.
link() {
    local flags
    flags=$(PKG_CONFIG_PATH=runtime/$LIBDIR/pkgconfig pkg-config --cflags --libs "${@:2:1}" pooltune)
    # shellcheck disable=SC2086 # Each is several words.
    $CC source/main.c -Ibuild/{max-kernels,nested/1d.avg}.pooltune build/{max-kernels,nested/1d.avg}.pooltune/*.o \
        $flags "${@:3}" -o "$1"
}
link shared
LD_LIBRARY_PATH=runtime/$LIBDIR ./shared
rm runtime/"$LIBDIR"/libpooltune.so*
link static --static
./static
