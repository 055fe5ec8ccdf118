// GPU kernels written by hand for the layer of tests/support/marker_kernels.h. Each stores one number in y, so a test
// can tell that it ran, and make it go wrong in a chosen way.
#pragma once

#include "problem/kernel_abi.h"
#include "problem/request.h"
#include "tests/support/marker_kernels.h"

namespace pooltune::internal {

constexpr float gpu_marker = 7;

inline Request marker_layer(int64_t items) {
    return {.shape = {1, items, 4}, .kernel = {2}, .stride = {2}};
}

// Both store the marker in y[shift + i], for each of y's indices i.
constexpr const char *marker_ptx = R"(
.version 7.0
.target sm_80
.address_size 64
.visible .entry mark(.param .u64 y, .param .u32 shift) {
    .reg .b32 %r<6>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [y];
    ld.param.u32 %r1, [shift];
    mov.u32 %r2, %ctaid.x;
    add.s32 %r3, %r1, %r2;
    mul.wide.s32 %rd2, %r3, 4;
    add.s64 %rd3, %rd1, %rd2;
    mov.b32 %r4, 1088421888;
    st.global.u32 [%rd3], %r4;
    ret;
})";
constexpr const char *marker_opencl =
    "__kernel void mark(__global float *y, int shift, __local int *unused) { y[shift + (int)get_global_id(0)] = 7; }";
constexpr const char *marker_nonsense = "no kernel at all";

// It claims to need 16-byte alignment of x and y.
template <const char *const &code, int shift>
int describe_marker(const int64_t *parameters, pooltune_gpu_launch *launch) {
    *launch = {.code = code,
               .entry = "mark",
               .blocks = 2 * parameters[POOLTUNE_GPU_TENSORS],
               .threads = {1, 1, 1},
               .shared_bytes = 0,
               .alignment = {16, 16, 1, 1, 1, 1},
               .argument_count = 2,
               .arguments = {{0, POOLTUNE_GPU_RESULT}, {4, shift}}};
    return 0;
}

template <const char *const &code, int shift = 0>
const pooltune_kernels *gpu_marker_kernels(const char *target) {
    static const pooltune_kernel kernel{
        "marker",
        marker_signature,
        "forward",
        target,
        "by hand",
        1,
        1,
        1,
        reinterpret_cast<pooltune_kernel_function *>(reinterpret_cast<void (*)()>(describe_marker<code, shift>)),
        nullptr,
        nullptr};
    static const pooltune_kernels table{POOLTUNE_KERNEL_ABI, 1, &kernel};
    return &table;
}

}  // namespace pooltune::internal
