/* The contract between built kernels and the runtime. Generated C code includes this file; programs do not. */
#ifndef POOLTUNE_KERNEL_ABI_H
#define POOLTUNE_KERNEL_ABI_H

#include <stdint.h>

/* Changes whenever anything in this file, or the spelling of a signature, changes its meaning. */
#define POOLTUNE_KERNEL_ABI 2

/* The one symbol that a kernels.so exports: const struct pooltune_kernels *pooltune_kernels_entry(void). */
#define POOLTUNE_KERNELS_ENTRY "pooltune_kernels_entry"

/* Added to a function's name for its `without_nan`. */
#define POOLTUNE_WITHOUT_NAN "_without_nan"

/* These two mirror halide_dimension_t and halide_buffer_t, so that the runtime needs no Halide header. Kernels read
 * only `host` and `dim`. */
struct pooltune_dimension {
    int32_t min, extent, stride;
    uint32_t flags;
};

struct pooltune_buffer {
    uint64_t device;
    const void *device_interface;
    const void *host;
    uint64_t flags;
    uint32_t type;
    int32_t dimensions;
    const struct pooltune_dimension *dim;
    void *padding;
};

/* Computes parts [part_begin, part_end) of `items` consecutive items, on the calling thread. Each buffer is flat,
 * starts at the first of those items, and spans fewer than 2^31 elements. Only some passes read `saved`, or `x`
 * and `y`. forward_training writes `saved_out`, and is the only pass whose code has that last parameter. */
typedef int pooltune_kernel_function(const struct pooltune_buffer *source, const struct pooltune_buffer *saved,
                                     const struct pooltune_buffer *x, const struct pooltune_buffer *y, int32_t items,
                                     int32_t part_begin, int32_t part_end, const struct pooltune_buffer *result,
                                     const struct pooltune_buffer *saved_out);

/* What `function` and `without_nan` really are if the signature has `any`. They also take the length, outputs, begin
 * pad and end pad of each of the view's axes, innermost first, and ignore those that they bake in. */
typedef int pooltune_varying_function(const struct pooltune_buffer *source, const struct pooltune_buffer *saved,
                                      const struct pooltune_buffer *x, const struct pooltune_buffer *y, int32_t items,
                                      int32_t part_begin, int32_t part_end, int32_t, int32_t, int32_t, int32_t, int32_t,
                                      int32_t, int32_t, int32_t, int32_t, int32_t, int32_t, int32_t,
                                      const struct pooltune_buffer *result, const struct pooltune_buffer *saved_out);

/* A GPU kernel is compiled, described and linked just as a CPU kernel is. But its `function` is really a
 * pooltune_gpu_function, which touches no device: it only says what to launch. Its `group` and `parts` are 1. */
enum {
    POOLTUNE_GPU_SOURCE,
    POOLTUNE_GPU_RESULT,
    POOLTUNE_GPU_SAVED,
    POOLTUNE_GPU_X,
    POOLTUNE_GPU_Y,
    POOLTUNE_GPU_WORKSPACE,
    POOLTUNE_GPU_TENSORS
};
enum { POOLTUNE_GPU_MAX_ARGUMENTS = 127 }; /* Every OpenCL device takes 128, and Halide adds one. */
/* In a general kernel's code, this and a letter from 'a' on stand for a number that the plan chooses. */
enum { POOLTUNE_GPU_MARK = '`' };

struct pooltune_gpu_argument {
    int64_t bytes; /* Of a scalar, or 0 for a tensor. */
    int64_t value; /* A scalar's bits, or which tensor. */
};

struct pooltune_gpu_launch {
    const char *code; /* PTX or OpenCL C. */
    const char *entry;
    int64_t blocks; /* Grids have one axis. */
    int64_t threads[3];
    int64_t shared_bytes;
    int64_t alignment[POOLTUNE_GPU_TENSORS]; /* In bytes, or 1 if that of an element will do. */
    int64_t argument_count;
    struct pooltune_gpu_argument arguments[POOLTUNE_GPU_MAX_ARGUMENTS];
};

/* `parameters` starts with an offset in elements for each tensor, which only OpenCL code adds: its buffers are handles.
 * A tuned kernel has one more, the number of items. Those span at most POOLTUNE_GPU_MAX_ELEMENTS in each tensor. */
#define POOLTUNE_GPU_MAX_ELEMENTS (1 << 30)
typedef int pooltune_gpu_function(const int64_t *parameters, struct pooltune_gpu_launch *launch);

/* Both are innermost first. */
struct pooltune_sizes {
    int32_t varies[3];      /* For each axis of the layer, a Varies of problem/window.h. */
    int32_t least_steps[3]; /* For each axis of the view, the fewest steps that the kernel can run. */
};

struct pooltune_kernel {
    const char *workload;  /* Its name in the config. */
    const char *signature; /* See signature() in problem/view.h. */
    const char *pass;      /* Passes and targets are spelt as in a config. */
    const char *target;
    const char *schedule;               /* For people to read. */
    int64_t outer;                      /* What it was tuned at. It runs at any. */
    int32_t group;                      /* Calls start at multiples of this many items. */
    int32_t parts;                      /* The pieces of one item that separate threads may compute. */
    pooltune_kernel_function *function; /* Null if the general kernel is the choice for this problem. */
    /* If not null, a faster twin. It gives the same bits, unless it raises the invalid-operation flag. */
    pooltune_kernel_function *without_nan;
    /* Null unless the signature has `any`. */
    const struct pooltune_sizes *sizes;
};

struct pooltune_kernels {
    int32_t abi;
    int32_t count;
    const struct pooltune_kernel *kernels;
};

#endif
