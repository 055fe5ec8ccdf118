// Launches a pass on the caller's CUDA stream. Nothing here copies or waits, so a call can be captured.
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

// The caller's, or else memory that the stream owns from now until it has run the call.
class Workspace {
public:
    static constexpr size_t alignment = 16;

    Workspace(size_t bytes, const CallTensors &tensors, const pooltune_call &call)
        : stream_(static_cast<cuda::Stream>(call.stream)) {
        if (bytes == 0) return;
        if (call.workspace == nullptr) {
            POOLTUNE_CUDA(cuMemAllocAsync, &owned_, bytes, stream_);
            start_ = owned_;
            return;
        }
        const Region given{"workspace", call.workspace, static_cast<int64_t>(bytes), 1, true};
        for (const Region &tensor : tensors) check_apart(given, tensor);
        start_ = given.address();
    }
    Workspace(const Workspace &) = delete;
    Workspace &operator=(const Workspace &) = delete;
    ~Workspace() {
        if (owned_ != 0) cuda::driver().cuMemFreeAsync(owned_, stream_);
    }

    uint64_t address() const { return (start_ + alignment - 1) / alignment * alignment; }

private:
    cuda::Stream stream_;
    cuda::Pointer owned_ = 0;
    uint64_t start_ = 0;
};

void enqueue(cuda::Function function, const GpuLaunch &launch, const ByRole<uint64_t> &addresses, cuda::Stream stream) {
    std::array<uint64_t, POOLTUNE_GPU_MAX_ARGUMENTS> values;
    std::array<void *, POOLTUNE_GPU_MAX_ARGUMENTS> arguments;
    for (size_t i = 0; i < launch.arguments.size(); i++) {
        const GpuArgument &argument = launch.arguments[i];
        values[i] =
            argument.kind == GpuArgument::Kind::Tensor ? addresses[argument.role] + argument.offset : argument.value;
        arguments[i] = &values[i];
    }
    POOLTUNE_CUDA(cuLaunchKernel, function, launch.grid[0], launch.grid[1], launch.grid[2], launch.block[0],
                  launch.block[1], launch.block[2], launch.shared_bytes, stream, arguments.data(), nullptr);
}

class CudaExecutor final : public Executor {
public:
    explicit CudaExecutor(std::vector<GpuKernel> kernels) : choice_(std::move(kernels), modules()) {
        // Calls most often run in the context that is current now, and then not even the first has to load anything.
        if (const cuda::Context context = current_context()) {
            for (const auto &option : choice_.options()) {
                for (auto *code : option.codes) code->in(id_of(context));
            }
        }
    }

    size_t workspace_bytes() const override {
        return choice_.workspace_bytes() == 0 ? 0 : choice_.workspace_bytes() + Workspace::alignment - 1;
    }

    void run(const CallTensors &tensors, const pooltune_call &call) const override {
        check_regions(tensors);
        const auto &[kernel, codes] = choice_.pick(tensors);
        const auto stream = static_cast<cuda::Stream>(call.stream);
        const CallContext context(stream, tensors[POOLTUNE_GPU_RESULT]);
        const LoadedModule::Place place = id_of(context.get());
        const Workspace workspace(workspace_bytes(), tensors, call);
        ByRole<uint64_t> addresses{};
        std::ranges::transform(tensors, addresses.begin(), &Region::address);
        addresses[POOLTUNE_GPU_WORKSPACE] = workspace.address();
        for (const GpuLaunch &launch : kernel.launches)
            enqueue(codes[launch.code]->in(place).function, launch, addresses, stream);
    }

    std::string describe() const override { return choice_.describe(); }

private:
    KernelChoice<LoadedModule> choice_;
};

}  // namespace

std::unique_ptr<Executor> make_cuda_executor(const PassToRun &job) {
    return std::make_unique<CudaExecutor>(gpu_kernels(job, Target::Cuda));
}

std::unique_ptr<Executor> make_cuda_executor(const ConversionToRun &job) {
    return std::make_unique<CudaExecutor>(gpu_kernels(job, Target::Cuda));
}

}  // namespace pooltune::internal
