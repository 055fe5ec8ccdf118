#!/usr/bin/env bash
# The whole runtime, with every tier, type and device. Debug information does not count.
# shellcheck source=tests/platform/common.sh
source "$(dirname "$0")/common.sh"

for library in libpooltune.{so,a}; do
    strip --strip-debug -o stripped "$BUILD_TREE/lib/$library"
    bytes=$(stat -c %s stripped)
    echo "$library has $bytes bytes"
    ((bytes < 10000000)) || fail "$library must be under 10 MB"
done
