// Launches a pass on the caller's CUDA stream. Nothing here allocates, copies or waits, so a call can be captured.
#include "runtime/gpu/cuda_driver.h"
#include "runtime/gpu/kernel_choice.h"

namespace pooltune::internal {
namespace {

// A module is never unloaded: a queued launch or a captured graph may outlive every plan. Its context takes it along.
struct LoadedModule {
    // A context's id. Its address will not do, since the next context often gets a destroyed one's.
    using Place = unsigned long long;

    // The context is current.
    LoadedModule(Place /*context*/, const char *ptx, const char *entry) {
        // Loading is no part of any graph, but it allocates, which a capture in progress would take as an error.
        int mode = cuda::capture_mode_relaxed;
        POOLTUNE_CUDA(cuThreadExchangeStreamCaptureMode, &mode);
        const std::unique_ptr<int, cuda::Result (*)(int *)> restore(&mode,
                                                                    cuda::driver().cuThreadExchangeStreamCaptureMode);

        std::array<char, 512> log{};
        std::array options{cuda::jit_error_log_buffer, cuda::jit_error_log_buffer_size};
        std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
        cuda::Module loaded = nullptr;
        const cuda::Result result =
            cuda::driver().cuModuleLoadDataEx(&loaded, ptx, options.size(), options.data(), values.data());
        if (result != cuda::success) cuda::fail(result, "cuModuleLoadDataEx", log.data());
        POOLTUNE_CUDA(cuModuleGetFunction, &function, loaded, entry);
    }

    cuda::Function function = nullptr;
};

// Never destroyed, so that a call from another static object's destructor still finds it.
CodeCache<LoadedModule> &modules() {
    static auto *cache = new CodeCache<LoadedModule>;
    return *cache;
}

cuda::Context current_context() {
    cuda::Context context = nullptr;
    POOLTUNE_CUDA(cuCtxGetCurrent, &context);
    return context;
}

LoadedModule::Place id_of(cuda::Context context) {
    LoadedModule::Place id = 0;
    POOLTUNE_CUDA(cuCtxGetId, context, &id);
    return id;
}

// Makes a call's context current, and then leaves the thread as it was.
class CallContext {
public:
    CallContext(cuda::Stream stream, const Region &tensor) {
        const cuda::Context current = current_context();
        context_ = current;
        if (reinterpret_cast<uintptr_t>(stream) > last_default_stream) {
            POOLTUNE_CUDA(cuStreamGetCtx, stream, &context_);
        } else if (current == nullptr) {
            find_owner(tensor);
        }
        if (context_ == current) return;
        POOLTUNE_CUDA(cuCtxPushCurrent_v2, context_);
        pushed_.reset(&context_);
    }

    cuda::Context get() const { return context_; }

private:
    static constexpr uintptr_t last_default_stream = 2;

    // A thread that has only used the CUDA runtime's memory, as PyTorch's autograd threads may have, has no context.
    void find_owner(const Region &tensor) {
        if (cuda::driver().cuPointerGetAttribute(&context_, cuda::pointer_context, tensor.address()) != cuda::success) {
            throw Failure(POOLTUNE_INVALID_ARGUMENT, tensor.name, " is not a CUDA device pointer");
        }
        if (context_ != nullptr) return;
        // Memory from a pool or mapped by hand belongs to a device, and so to its primary context.
        int ordinal = 0;
        POOLTUNE_CUDA(cuPointerGetAttribute, &ordinal, cuda::pointer_device_ordinal, tensor.address());
        POOLTUNE_CUDA(cuDeviceGet, &device_, ordinal);
        POOLTUNE_CUDA(cuDevicePrimaryCtxRetain, &context_, device_);
        retained_.reset(&device_);
    }

    struct Release {
        void operator()(const cuda::Device *device) const { cuda::driver().cuDevicePrimaryCtxRelease_v2(*device); }
    };
    struct Pop {
        void operator()(cuda::Context *context) const { cuda::driver().cuCtxPopCurrent_v2(context); }
    };

    cuda::Context context_ = nullptr;
    cuda::Device device_ = 0;
    std::unique_ptr<cuda::Device, Release> retained_;
    std::unique_ptr<cuda::Context, Pop> pushed_;
};

void enqueue(cuda::Function function, const GpuLaunch &launch, const CallTensors &tensors, cuda::Stream stream) {
    std::array<uint64_t, POOLTUNE_GPU_MAX_ARGUMENTS> values;
    std::array<void *, POOLTUNE_GPU_MAX_ARGUMENTS> arguments;
    for (size_t i = 0; i < launch.arguments.size(); i++) {
        const GpuArgument &argument = launch.arguments[i];
        values[i] = argument.kind == GpuArgument::Kind::Tensor
                        ? tensors[static_cast<int>(argument.role)].address() + argument.offset
                        : argument.value;
        arguments[i] = &values[i];
    }
    POOLTUNE_CUDA(cuLaunchKernel, function, launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0],
                  launch.block[1], launch.block[2], launch.shared_bytes, stream, arguments.data(), nullptr);
}

class CudaExecutor final : public Executor {
public:
    explicit CudaExecutor(const PassToRun &job) : choice_(job, Target::Cuda, modules()) {
        // Calls most often run in the context that is current now, and then not even the first has to load anything.
        if (const cuda::Context context = current_context()) {
            for (const auto &option : choice_.options()) option.code.in(id_of(context));
        }
    }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        check_regions(tensors);
        const auto &[kernel, code] = choice_.pick(tensors);
        const auto stream = static_cast<cuda::Stream>(call.stream);
        const CallContext context(stream, tensors[POOLTUNE_GPU_RESULT]);
        const cuda::Function function = code.in(id_of(context.get())).function;
        for (const GpuLaunch &launch : kernel.launches) enqueue(function, launch, tensors, stream);
    }

    std::string describe() const override { return choice_.describe(); }

private:
    KernelChoice<LoadedModule> choice_;
};

}  // namespace

std::unique_ptr<Executor> make_cuda_executor(const PassToRun &job) {
    return std::make_unique<CudaExecutor>(job);
}

}  // namespace pooltune::internal
