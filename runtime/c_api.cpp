// The one boundary where exceptions become status codes.
#include <array>
#include <new>

#include "runtime/c_structs.h"
#include "runtime/plan.h"

namespace internal = pooltune::internal;

struct pooltune_context {
    std::shared_ptr<internal::Context> shared;
};

struct pooltune_plan : internal::Plan {
    using Plan::Plan;
};

namespace {

using internal::Conversion;
using internal::Failure;
using internal::Pass;
using internal::required;
using internal::sized;

// A plain array: reporting that memory ran out must not need any.
thread_local std::array<char, 1024> last_error{};

pooltune_status fail(pooltune_status status, std::string_view message) {
    last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
    return status;
}

template <class Body>
pooltune_status guarded(Body body) noexcept {
    try {
        body();
        return POOLTUNE_OK;
    } catch (const Failure &failure) {
        return fail(failure.status(), failure.what());
    } catch (const internal::InvalidProblem &invalid) {
        return fail(POOLTUNE_INVALID_PROBLEM, invalid.what());
    } catch (const std::bad_alloc &) {
        return fail(POOLTUNE_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception &error) {
        return fail(POOLTUNE_INTERNAL_ERROR, error.what());
    } catch (...) {
        return fail(POOLTUNE_INTERNAL_ERROR, "the caller's parallel_for threw an exception");
    }
}

int read_threads(int64_t threads) {
    if (threads < 0 || threads > internal::max_threads) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "threads is ", threads, ", but it must be from 0 (automatic) to ",
                      internal::max_threads);
    }
    return threads == 0 ? internal::available_threads() : static_cast<int>(threads);
}

internal::Target read_target(const char *max_target) {
    if (max_target == nullptr) return internal::host_target();
    const auto limit = internal::from_name<internal::Target>(max_target);
    if (!limit || !runs(internal::all_targets.back(), *limit)) {
        std::vector<std::string_view> known(internal::all_targets.size());
        std::ranges::transform(internal::all_targets, known.begin(), internal::name<internal::Target>);
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "max_target is '", max_target, "', but it must be one of ",
                      internal::join(known, ", "));
    }
    return std::min(*limit, internal::host_target());
}

pooltune_status run(Pass pass, const pooltune_plan *plan, const pooltune_call *call) {
    return guarded([&] { required(plan, "plan").run(pass, sized(call, "call")); });
}

pooltune_status convert(Conversion conversion, const pooltune_plan *plan, const pooltune_call *call,
                        const void *indices) {
    return guarded([&] { required(plan, "plan").convert(conversion, sized(call, "call"), indices); });
}

}  // namespace

const char *pooltune_last_error() {
    return last_error.data();
}

const char *pooltune_version() {
    return POOLTUNE_VERSION;
}

pooltune_status pooltune_context_create(const pooltune_context_options *options, pooltune_context **context) {
    return guarded([&] {
        required(context, "context") = nullptr;
        const pooltune_context_options defaults = POOLTUNE_CONTEXT_OPTIONS_INIT;
        const pooltune_context_options &chosen = options == nullptr ? defaults : sized(options, "options");
        *context = new pooltune_context{
            std::make_shared<internal::Context>(read_threads(chosen.threads), read_target(chosen.max_target))};
    });
}

void pooltune_context_destroy(pooltune_context *context) {
    delete context;
}

int64_t pooltune_context_threads(const pooltune_context *context) {
    return context == nullptr ? 0 : context->shared->threads;
}

pooltune_status pooltune_context_add(pooltune_context *context, const pooltune_kernels *kernels) {
    return guarded([&] { required(context, "context").shared->registry.add(required(kernels, "kernels")); });
}

pooltune_status pooltune_context_load(pooltune_context *context, const char *path) {
    return guarded([&] { required(context, "context").shared->registry.load(&required(path, "path")); });
}

pooltune_status pooltune_plan_create(pooltune_context *context, const pooltune_problem *problem, pooltune_plan **plan) {
    return guarded([&] {
        required(plan, "plan") = nullptr;
        const pooltune_problem stated = internal::whole_problem(problem);
        const std::shared_ptr<internal::Context> &shared = required(context, "context").shared;
        const internal::Target target = internal::read_device(stated, shared->target);
        *plan =
            new pooltune_plan(shared, internal::read_problem(stated), target, stated.passes, stated.require_tuned != 0);
    });
}

void pooltune_plan_destroy(pooltune_plan *plan) {
    delete plan;
}

int32_t pooltune_plan_output_shape(const pooltune_plan *plan, int64_t shape[5]) {
    int32_t count = 0;
    guarded([&] {
        for (const int64_t extent : required(plan, "plan").problem().output_shape()) {
            (&required(shape, "shape"))[count] = extent;
            count++;
        }
    });
    return count;
}

size_t pooltune_plan_saved_bytes(const pooltune_plan *plan) {
    return plan == nullptr ? 0 : plan->problem().saved_bytes();
}

size_t pooltune_plan_workspace_bytes(const pooltune_plan *plan) {
    return plan == nullptr ? 0 : plan->workspace_bytes();
}

int32_t pooltune_plan_is_tuned(const pooltune_plan *plan, int32_t pass) {
    for (const Pass known : internal::all_passes) {
        if (plan != nullptr && pass == flag(known)) return plan->is_tuned(known) ? 1 : 0;
    }
    return 0;
}

const char *pooltune_plan_explain(const pooltune_plan *plan) {
    const char *text = "";
    guarded([&] { text = required(plan, "plan").explain().c_str(); });
    return text;
}

pooltune_status pooltune_forward(const pooltune_plan *plan, const pooltune_call *call) {
    return run(Pass::Forward, plan, call);
}

pooltune_status pooltune_forward_training(const pooltune_plan *plan, const pooltune_call *call) {
    return run(Pass::ForwardTraining, plan, call);
}

pooltune_status pooltune_backward(const pooltune_plan *plan, const pooltune_call *call) {
    return run(Pass::Backward, plan, call);
}

pooltune_status pooltune_backward_from_xy(const pooltune_plan *plan, const pooltune_call *call) {
    return run(Pass::BackwardFromXY, plan, call);
}

pooltune_status pooltune_saved_to_indices(const pooltune_plan *plan, const pooltune_call *call, void *indices) {
    return convert(Conversion::ToIndices, plan, call, indices);
}

pooltune_status pooltune_indices_to_saved(const pooltune_plan *plan, const pooltune_call *call, const void *indices) {
    return convert(Conversion::ToSaved, plan, call, indices);
}
