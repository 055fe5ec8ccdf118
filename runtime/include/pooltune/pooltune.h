/* pooltune's C API.
 *
 * A *context* owns threads and tuned kernels. A *plan* is one validated pooling layer with its kernels chosen.
 * A *pass* is forward, forward_training, backward or backward_from_xy.
 *
 * Every function is thread-safe, except that nothing may use an object while it is destroyed. No function prints,
 * aborts or throws. Start each struct from its _INIT macro: the `size` member lets later releases add fields. */
#ifndef POOLTUNE_POOLTUNE_H
#define POOLTUNE_POOLTUNE_H

#include <stddef.h>
#include <stdint.h>

#ifndef POOLTUNE_API
#define POOLTUNE_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pooltune_status {
    POOLTUNE_OK = 0,
    POOLTUNE_INVALID_ARGUMENT = 1, /* A null, misaligned or overlapping pointer, a wrong size or enumerator. */
    POOLTUNE_INVALID_PROBLEM = 2,  /* The layer breaks a rule or a limit. */
    POOLTUNE_NOT_TUNED = 3,        /* require_tuned is set, and no tuned kernel matches. */
    POOLTUNE_BAD_KERNELS = 4,      /* The kernels cannot be loaded, or were built for another ABI. */
    POOLTUNE_OUT_OF_MEMORY = 5,
    POOLTUNE_INTERNAL_ERROR = 6,
    POOLTUNE_NO_DEVICE = 7,    /* The plan's device has no driver on this machine, or the driver finds no device. */
    POOLTUNE_DEVICE_ERROR = 8, /* The driver refused a call. The message has its name for the error. */
    POOLTUNE_BAD_INDEX = 9 /* A CPU call met an index outside its plane or window. Its result is then unspecified. */
} pooltune_status;

/* Why this thread's latest failing call failed. The text lasts until its next failing call. */
POOLTUNE_API const char *pooltune_last_error(void);
POOLTUNE_API const char *pooltune_version(void);

/* ---- Contexts ---- */

typedef struct pooltune_context pooltune_context;
typedef struct pooltune_kernels pooltune_kernels;

typedef struct pooltune_context_options {
    size_t size;
    int64_t threads;        /* Counting the caller's, up to 256. 0 means one for each CPU this process may use. */
    const char *max_target; /* "x86-64", "x86-64-v3", "x86-64-v4" or "arm64": use nothing newer. Null: no limit. */
} pooltune_context_options;

#define POOLTUNE_CONTEXT_OPTIONS_INIT \
    { sizeof(pooltune_context_options), 0, NULL }

/* `options` may be null. */
POOLTUNE_API pooltune_status pooltune_context_create(const pooltune_context_options *options,
                                                     pooltune_context **context);
/* Its plans stay usable. */
POOLTUNE_API void pooltune_context_destroy(pooltune_context *context);
POOLTUNE_API int64_t pooltune_context_threads(const pooltune_context *context);

/* Offer tuned kernels, linked in or from a kernels.so, to the plans made from now on. Loading runs the file's code. */
POOLTUNE_API pooltune_status pooltune_context_add(pooltune_context *context, const pooltune_kernels *kernels);
POOLTUNE_API pooltune_status pooltune_context_load(pooltune_context *context, const char *path);

/* ---- Plans ---- */

enum { POOLTUNE_OP_MAX = 0, POOLTUNE_OP_AVG = 1, POOLTUNE_OP_LP = 2, POOLTUNE_OP_UNPOOL = 3 };
enum {
    POOLTUNE_DTYPE_F32 = 0,
    POOLTUNE_DTYPE_F16 = 1,
    POOLTUNE_DTYPE_BF16 = 2,
    POOLTUNE_DTYPE_F64 = 3,
    POOLTUNE_DTYPE_I8 = 4, /* The integers have the forward passes of max and avg. */
    POOLTUNE_DTYPE_U8 = 5
};
enum { POOLTUNE_CHANNELS_FIRST = 0, POOLTUNE_CHANNELS_LAST = 1 };
/* A GPU plan belongs to no one GPU: each call runs where its `stream` does. */
enum { POOLTUNE_DEVICE_CPU = 0, POOLTUNE_DEVICE_CUDA = 1, POOLTUNE_DEVICE_OPENCL = 2 };
enum { POOLTUNE_WINDOW_SLIDING = 0, POOLTUNE_WINDOW_GLOBAL = 1, POOLTUNE_WINDOW_ADAPTIVE = 2 };
enum { POOLTUNE_PADDING_EXPLICIT = 0, POOLTUNE_PADDING_SAME = 1, POOLTUNE_PADDING_SAME_LOWER = 2 };
enum {
    POOLTUNE_DIVISOR_UNSTATED = 0, /* Refused if any window reaches outside the input. */
    POOLTUNE_DIVISOR_VALID = 1,    /* Count the taps inside the input. */
    POOLTUNE_DIVISOR_PADDED = 2,   /* Count those on padding too, but not ceil_mode's overhang. */
    POOLTUNE_DIVISOR_FULL = 3,     /* Count the whole kernel. */
    POOLTUNE_DIVISOR_NUMBER = 4    /* Divide by divisor_number. */
};
/* Which of a window's equal maxima get its gradient. All but the first rule need backward_from_xy. */
enum { POOLTUNE_TIES_FIRST = 0, POOLTUNE_TIES_ALL = 1, POOLTUNE_TIES_SPLIT = 2 };
/* What an index counts. The layout plays no part: a plane is one channel of one image. */
enum {
    POOLTUNE_INDICES_PLANE = 0,              /* The cells of its plane, in row-major order: PyTorch and Paddle. */
    POOLTUNE_INDICES_TENSOR = 1,             /* That, plus the cells of the n * C + c planes before: ONNX. */
    POOLTUNE_INDICES_TENSOR_COLUMN_MAJOR = 2 /* The same with column-major planes: ONNX's storage_order 1. */
};
enum { POOLTUNE_INDEX_I64 = 0, POOLTUNE_INDEX_I32 = 1 };
enum {
    POOLTUNE_PASS_FORWARD = 1,
    POOLTUNE_PASS_FORWARD_TRAINING = 2,
    POOLTUNE_PASS_BACKWARD = 4,
    POOLTUNE_PASS_BACKWARD_FROM_XY = 8
};

/* Per-axis arrays hold `rank` values, outermost axis first. */
typedef struct pooltune_problem {
    size_t size;
    int32_t op, dtype, layout, device;
    int32_t rank;     /* Spatial axes: 1 to 3. */
    int32_t window;   /* A global or adaptive one leaves kernel, stride, dilation and padding as initialised. */
    int64_t shape[5]; /* Of x: N, C, spatial..., whatever the layout. */
    int64_t kernel[3], stride[3], dilation[3];
    int64_t pad_begin[3], pad_end[3];
    int32_t padding;
    int32_t ceil_mode;
    double divisor_number;
    int32_t divisor;
    /* If set, a pass with no tuned kernel is an error instead of running a general one. Making the plan fails if a
     * pass in `passes` has none, or if no pass has one; any other pass fails when it is run. */
    int32_t require_tuned;
    int64_t passes;             /* The POOLTUNE_PASS_ flags of the passes you will run. 0 allows all that it has. */
    int64_t expected_output[5]; /* Unless all 0, making the plan fails if the output's shape differs. */
    /* The spatial lengths of y, for an adaptive window or for unpool. If unpool leaves it all 0, the lengths are
     * (length - 1) * stride + kernel - pad_begin - pad_end. */
    int64_t output_size[3];
    double p;                    /* Lp's exponent, at least 1. */
    int32_t ties;                /* For max. */
    int32_t zero_point;          /* For the integers: the value that stands for 0, in x and y alike. */
    int32_t indices, index_type; /* What unpool reads, and what max's saved positions convert to and from. */
} pooltune_problem;

#define POOLTUNE_PROBLEM_INIT                                                                                         \
    {                                                                                                                 \
        sizeof(pooltune_problem), 0, 0, 0, 0, 0, 0, {0}, {0}, {0}, {1, 1, 1}, {0}, {0}, 0, 0, 0.0, 0, 0, 0, {0}, {0}, \
            2.0, 0, 0, 0, 0                                                                                           \
    }

typedef struct pooltune_plan pooltune_plan;

POOLTUNE_API pooltune_status pooltune_plan_create(pooltune_context *context, const pooltune_problem *problem,
                                                  pooltune_plan **plan);
POOLTUNE_API void pooltune_plan_destroy(pooltune_plan *plan);

/* Writes N, C, spatial... and returns how many values that is. Like the next three, it returns 0 for a null plan. */
POOLTUNE_API int32_t pooltune_plan_output_shape(const pooltune_plan *plan, int64_t shape[5]);
/* The size of `saved`: 1, 2 or 4 bytes for each output of max, which is also its alignment, one index for each element
 * of unpool's x, and 0 for the others. */
POOLTUNE_API size_t pooltune_plan_saved_bytes(const pooltune_plan *plan);
/* Enough workspace, at any alignment, for any of the plan's passes. Max's backward_from_xy with ties first counts only
 * if `passes` lists it; otherwise it borrows from the context where this is too little. */
POOLTUNE_API size_t pooltune_plan_workspace_bytes(const pooltune_plan *plan);
/* Whether a tuned kernel matched `pass`, which is one POOLTUNE_PASS_ flag. */
POOLTUNE_API int32_t pooltune_plan_is_tuned(const pooltune_plan *plan, int32_t pass);
/* Which kernel each pass runs, and why no better one matched. The text lasts as long as the plan. */
POOLTUNE_API const char *pooltune_plan_explain(const pooltune_plan *plan);

/* ---- Running ---- */

/* Must call task(task_data, i) once for each i in [0, count), in any order and on any threads, and return when all
 * have returned. `count` is at most the context's threads. Tasks never wait for each other. */
typedef void pooltune_parallel_for(void *pool, int32_t count, void (*task)(void *task_data, int32_t i),
                                   void *task_data);

/* Tensors are dense, aligned to their element, and do not overlap. A pass ignores those it does not use.
 * For a CUDA plan they are device pointers. For an OpenCL plan each is a cl_mem, with the tensor at its start. */
typedef struct pooltune_call {
    size_t size;
    const void *x; /* forward and forward_training read x and write y. */
    void *y;       /* Max's backward_from_xy and both of lp's backward passes read x and y, and change neither. */
    /* For max, forward_training writes it and backward reads it. For unpool it is the indices, which have x's shape and
     * layout, and which every pass only reads. */
    void *saved;
    const void *dy; /* backward and backward_from_xy read dy and overwrite all of dx. */
    void *dx;
    void *workspace; /* Optional. Without it, the call borrows scratch memory from the context. */
    size_t workspace_bytes;
    pooltune_parallel_for *parallel_for; /* Optional. With it, the context's own threads are not used. */
    void *pool;
    /* A GPU call puts its kernels on this stream and returns without waiting for them.
     * CUDA: a CUstream or cudaStream_t, whose context is used. Null is the default stream of the thread's current
     * context or, if it has none, of the context that owns the tensors.
     * OpenCL: an in-order cl_command_queue, which is required. */
    void *stream;
} pooltune_call;

#define POOLTUNE_CALL_INIT \
    { sizeof(pooltune_call), NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL }

/* Many threads may run one plan at once, each with its own outputs and workspace. */
POOLTUNE_API pooltune_status pooltune_forward(const pooltune_plan *plan, const pooltune_call *call);
POOLTUNE_API pooltune_status pooltune_forward_training(const pooltune_plan *plan, const pooltune_call *call);
POOLTUNE_API pooltune_status pooltune_backward(const pooltune_plan *plan, const pooltune_call *call);
/* Max's gradient without `saved`. For the other operators it is backward. */
POOLTUNE_API pooltune_status pooltune_backward_from_xy(const pooltune_plan *plan, const pooltune_call *call);

/* These convert between a max plan's call->saved and indices into x, as the problem's `indices` and `index_type`
 * describe them. There is one for each element of y, in y's layout and on the plan's device. They need no workspace,
 * and any max plan has them, whatever its `passes`. A GPU skips an index that a CPU reports as POOLTUNE_BAD_INDEX. */
POOLTUNE_API pooltune_status pooltune_saved_to_indices(const pooltune_plan *plan, const pooltune_call *call,
                                                       void *indices);
POOLTUNE_API pooltune_status pooltune_indices_to_saved(const pooltune_plan *plan, const pooltune_call *call,
                                                       const void *indices);

#ifdef __cplusplus
}
#endif

#endif
