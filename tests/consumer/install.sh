#!/usr/bin/env bash
# Installs and then moves the tree that the other tests use, and checks that it needs nothing it left behind.
# shellcheck source=tests/consumer/common.sh
source "$(dirname "$0")/common.sh"

rm -rf "$INSTALLED"
DESTDIR='' cmake --install "$BUILD_TREE" --prefix "$PWD/first prefix"
mv "first prefix" "$INSTALLED"

for file in bin/pooltune libexec/pooltune/{pooltune-{compile,worker,measure},libHalide.so} \
    include/pooltune/pooltune.{h,hpp} "$LIBDIR"/{libpooltune.{a,so},pkgconfig/pooltune.pc} share/doc/pooltune/LICENSE; do
    [[ -f $INSTALLED/$file ]] || fail "$file was not installed"
done

while IFS= read -rd '' file; do
    # Debug information may name the sources. Nothing else may.
    if [[ $file != */libHalide.so* ]] && strip --strip-debug -o stripped "$file" 2>/dev/null; then
        contents=stripped
    else
        contents=$file
    fi
    ! grep -qF -e "$SOURCE_TREE/" -e "$BUILD_TREE/" "$contents" || fail "$file names the checkout or the build tree"
done < <(find "$INSTALLED" -type f -print0)

find "$INSTALLED" -type l -lname '/*' >links.txt
[[ ! -s links.txt ]] || fail "absolute links: $(<links.txt)"

env -u LD_LIBRARY_PATH ldd "$INSTALLED/libexec/pooltune/pooltune-compile" >libraries.txt
expect_text libraries.txt "=> $(realpath "$INSTALLED")/libexec/pooltune/libHalide.so"
