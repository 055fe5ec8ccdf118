// Any pooltune_problem is refused with a reason, or gives a plan that can describe itself.
#include <pooltune/pooltune.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

void require(bool holds, const char *what) {
    if (holds) return;
    std::fprintf(stderr, "%s (the last error is: %s)\n", what, pooltune_last_error());
    std::abort();
}

// The bytes flip the bits of a valid problem, so that short inputs are nearly valid too. The first chooses which.
pooltune_problem problem_from(const unsigned char *bytes, size_t size) {
    pooltune_problem problem = POOLTUNE_PROBLEM_INIT;
    const int choice = size > 0 ? bytes[0] : 0;
    problem.rank = 1 + choice % 3;
    problem.window = choice / 3 % 3;
    std::fill_n(problem.shape, 2 + problem.rank, 8);
    if (problem.window == POOLTUNE_WINDOW_ADAPTIVE) std::fill_n(problem.output_size, problem.rank, 3);
    if (problem.window == POOLTUNE_WINDOW_SLIDING) {
        std::fill_n(problem.kernel, problem.rank, 3);
        std::fill_n(problem.stride, problem.rank, 2);
    }
    // `size` stays, since a wrong one is a promise of memory that is not there.
    auto *fields = reinterpret_cast<unsigned char *>(&problem) + sizeof problem.size;
    for (size_t i = 1; i < size && i <= sizeof problem - sizeof problem.size; i++) fields[i - 1] ^= bytes[i];
    // What a GPU's driver does is not under test.
    if (problem.device == POOLTUNE_DEVICE_CUDA || problem.device == POOLTUNE_DEVICE_OPENCL) problem.device = 0;
    return problem;
}

}  // namespace

// A plan for a vast layer may ask for a vast workspace. ASan's own operator would end the process instead of throwing.
void *operator new[](size_t bytes) {
    if (bytes > size_t{1} << 28) throw std::bad_alloc();
    return operator new(bytes);
}

void operator delete[](void *memory) noexcept {
    operator delete(memory);
}

extern "C" int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size) {
    static pooltune_context *context = nullptr;
    if (context == nullptr) require(pooltune_context_create(nullptr, &context) == POOLTUNE_OK, "there is no context");
    const pooltune_problem problem = problem_from(bytes, size);
    pooltune_plan *plan = nullptr;
    const pooltune_status status = pooltune_plan_create(context, &problem, &plan);
    require(status != POOLTUNE_INTERNAL_ERROR, "making a plan failed inside");
    if (status != POOLTUNE_OK) {
        require(plan == nullptr && std::strlen(pooltune_last_error()) > 0, "a refusal left a plan or gave no reason");
        return 0;
    }
    int64_t shape[5];
    require(pooltune_plan_output_shape(plan, shape) == 2 + problem.rank, "the output has another rank");
    require(*std::min_element(shape + 2, shape + 2 + problem.rank) > 0, "the output has an empty axis");
    require(pooltune_plan_saved_bytes(plan) <= INT64_MAX, "the saved bytes are negative");
    require(pooltune_plan_workspace_bytes(plan) <= INT64_MAX, "the workspace's bytes are negative");
    require(std::strlen(pooltune_plan_explain(plan)) > 0, "the plan does not explain itself");
    pooltune_plan_destroy(plan);
    return 0;
}
