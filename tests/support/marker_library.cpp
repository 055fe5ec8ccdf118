// A kernels.so whose one kernel has the marker 7.
#include "tests/support/marker_kernels.h"

extern "C" [[gnu::visibility("default")]] const pooltune_kernels *pooltune_kernels_entry() {
    static constexpr pooltune_kernel kernel = pooltune::internal::marker_kernel<7>();
    static constexpr pooltune_kernels kernels{POOLTUNE_KERNEL_ABI, 1, &kernel};
    return &kernels;
}
