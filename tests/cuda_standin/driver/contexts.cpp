// Contexts, and each thread's stack of them.
#include <algorithm>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {
namespace {

thread_local std::vector<Context *> stack;

cuda::Context handle_of(Context *context) {
    return reinterpret_cast<cuda::Context>(context);
}

bool is_primary(const Context &context) {
    return &context == &state().contexts[context.device];
}

Context &find_context(cuda::Context handle) {
    for (Context &context : state().contexts) {
        if (handle_of(&context) != handle) continue;
        require(context.id != 0, Code::context_is_destroyed, "the context was destroyed");
        return context;
    }
    throw Error(Code::invalid_context, "the context is unknown");
}

void create(Context &context, int device) {
    context = {.id = ++state().last_context_id, .device = device};
    context.streams.push_back(std::make_shared<Stream>(Stream{&context, true}));
}

void destroy(Context &context) {
    finish(context);
    State &all = state();
    const auto is_owned = [&](const auto &object) { return object.context == &context; };
    all.streams.remove_if(is_owned);
    all.events.remove_if(is_owned);
    all.modules.remove_if(is_owned);
    all.functions.remove_if([&](const Function &function) { return is_owned(*function.owner); });
    all.memory.free_all(context.id);
    for (const auto &stream : context.streams) stream->queue.clear();
    context = {};
}

}  // namespace

void check_usable(const Context &context) {
    require(context.id != 0, Code::context_is_destroyed, "the context was destroyed");
    if (context.fault) throw Error(*context.fault);
}

Context &current_context() {
    require(!stack.empty(), Code::invalid_context, "the thread has no current context");
    check_usable(*stack.back());
    return *stack.back();
}

void ruin_current_context(const Error &error) {
    if (!stack.empty()) stack.back()->fault = error;
}

POOLTUNE_CUDA_API cuDevicePrimaryCtxRetain(cuda::Context *handle, int device) {
    return call(__func__, [&] {
        check_device(device);
        Context &context = state().contexts[device];
        out(handle) = handle_of(&context);
        if (context.id == 0) create(context, device);
        context.retained++;
    });
}

POOLTUNE_CUDA_API cuDevicePrimaryCtxRelease_v2(int device) {
    return call(__func__, [&] {
        check_device(device);
        Context &context = state().contexts[device];
        require(context.retained > 0, Code::invalid_context, "the primary context is not retained");
        if (--context.retained == 0) destroy(context);
    });
}

POOLTUNE_CUDA_API cuCtxCreate_v2(cuda::Context *handle, unsigned, int device) {
    return call(__func__, [&] {
        check_device(device);
        std::deque<Context> &contexts = state().contexts;
        const auto vacant = std::ranges::find(contexts.begin() + max_devices, contexts.end(), 0U, &Context::id);
        Context &context = vacant == contexts.end() ? contexts.emplace_back() : *vacant;
        out(handle) = handle_of(&context);
        create(context, device);
        stack.push_back(&context);
    });
}

POOLTUNE_CUDA_API cuCtxDestroy_v2(cuda::Context handle) {
    return call(__func__, [&] {
        Context &context = find_context(handle);
        require(!is_primary(context), Code::invalid_context, "a primary context is released, not destroyed");
        destroy(context);
        if (!stack.empty() && stack.back() == &context) stack.pop_back();
    });
}

POOLTUNE_CUDA_API cuCtxGetCurrent(cuda::Context *handle) {
    return call(__func__, [&] { out(handle) = stack.empty() ? nullptr : handle_of(stack.back()); });
}

POOLTUNE_CUDA_API cuCtxSetCurrent(cuda::Context handle) {
    return call(__func__, [&] {
        Context *context = handle ? &find_context(handle) : nullptr;
        if (!stack.empty()) stack.pop_back();
        if (context) stack.push_back(context);
    });
}

POOLTUNE_CUDA_API cuCtxPushCurrent_v2(cuda::Context handle) {
    return call(__func__, [&] { stack.push_back(&find_context(handle)); });
}

POOLTUNE_CUDA_API cuCtxPopCurrent_v2(cuda::Context *handle) {
    return call(__func__, [&] {
        require(!stack.empty(), Code::invalid_context, "the thread has no current context");
        if (handle) *handle = handle_of(stack.back());
        stack.pop_back();
    });
}

// Only the Python module calls this.
POOLTUNE_CUDA_API cuCtxGetDevice(cuda::Device *device) {
    return call(__func__, [&] { out(device) = current_context().device; });
}

POOLTUNE_CUDA_API cuCtxGetId(cuda::Context handle, unsigned long long *id) {
    return call(__func__, [&] { out(id) = (handle ? find_context(handle) : current_context()).id; });
}

}  // namespace pooltune::standin
