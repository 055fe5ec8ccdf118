// Enqueues a pass on the caller's OpenCL queue.
#include "runtime/context.h"
#include "runtime/gpu/kernel_choice.h"

namespace pooltune::internal {
namespace {

using opencl::info;

opencl::Memory buffer_of(const Region &tensor) {
    return static_cast<opencl::Memory>(const_cast<void *>(tensor.start));
}

opencl::Program::Place place_of(opencl::Queue queue) {
    if (queue == nullptr) throw Failure(POOLTUNE_INVALID_ARGUMENT, "stream is null, but OpenCL needs a command queue");
    const auto get = opencl::driver().clGetCommandQueueInfo;
    // A call takes and gives no events, so only the queue's order can say when it runs.
    if ((info<uint64_t>(get, queue, opencl::queue_properties) & opencl::queue_out_of_order_exec_mode_enable) != 0) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "stream is an out-of-order queue, but it must be in-order");
    }
    return {info<opencl::Context>(get, queue, opencl::queue_context),
            info<opencl::Device>(get, queue, opencl::queue_device)};
}

void check_buffer(const Region &tensor, opencl::Context context) {
    const bool written = tensor.written;
    const auto get = opencl::driver().clGetMemObjectInfo;
    const opencl::Memory buffer = buffer_of(tensor);
    if (const auto size = info<size_t>(get, buffer, opencl::mem_size); size < static_cast<size_t>(tensor.bytes)) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, tensor.name, " is a buffer of ", size, " bytes, but the tensor has ",
                      tensor.bytes);
    }
    if (info<opencl::Context>(get, buffer, opencl::mem_context) != context) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, tensor.name, " and the queue belong to different OpenCL contexts");
    }
    if ((info<uint64_t>(get, buffer, opencl::mem_flags) & (written ? opencl::mem_read_only : opencl::mem_write_only)) !=
        0) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, tensor.name,
                      written ? " is read-only, but this pass writes it" : " is write-only, but this pass reads it");
    }
}

// Where a tensor lies: in the caller's own memory, which may be misaligned, or else at an offset in a whole buffer.
struct Location {
    opencl::Memory whole = nullptr;
    const void *start = nullptr;
};

Location locate(opencl::Memory buffer) {
    const auto get = opencl::driver().clGetMemObjectInfo;
    if (const void *host = info<void *>(get, buffer, opencl::mem_host_ptr)) return {nullptr, host};
    const auto parent = info<opencl::Memory>(get, buffer, opencl::mem_associated_memobject);
    if (parent == nullptr) return {buffer, nullptr};
    return {parent, reinterpret_cast<const void *>(info<size_t>(get, buffer, opencl::mem_offset))};
}

// Returns the tensors with addresses in place of handles, to judge their alignment by.
ByRole<Region> check_buffers(ByRole<Region> tensors, opencl::Context context) {
    ByRole<opencl::Memory> wholes{};
    for (size_t i = 0; i < tensors.size(); i++) {
        Region &tensor = tensors[i];
        if (tensor.bytes == 0) continue;
        check_buffer(tensor, context);
        const Location location = locate(buffer_of(tensor));
        wholes[i] = location.whole;
        tensor.start = location.start;
        check_aligned(tensor);
        for (size_t j = 0; j < i; j++) {
            if (wholes[i] == wholes[j]) check_apart(tensor, tensors[j]);
        }
    }
    return tensors;
}

void enqueue(opencl::KernelObject &object, const GpuLaunch &launch, const ByRole<Region> &tensors,
             opencl::Queue queue) {
    const opencl::Kernel kernel = object.handle.get();
    for (uint32_t i = 0; i < launch.arguments.size(); i++) {
        const GpuArgument &argument = launch.arguments[i];
        if (argument.kind == GpuArgument::Kind::Tensor) {
            POOLTUNE_OPENCL(clSetKernelArg, kernel, i, sizeof(void *), &tensors[argument.role].start);
        } else if (object.held[i] != argument.value) {
            const bool local = argument.kind == GpuArgument::Kind::Local;
            object.held[i].reset();
            POOLTUNE_OPENCL(clSetKernelArg, kernel, i, argument.bytes, local ? nullptr : &argument.value);
            object.held[i] = argument.value;
        }
    }
    std::array<size_t, 3> local{};
    std::array<size_t, 3> global{};
    for (size_t axis = 0; axis < local.size(); axis++) {
        local[axis] = launch.block[axis];
        global[axis] = local[axis] * launch.grid[axis];
    }
    POOLTUNE_OPENCL(clEnqueueNDRangeKernel, queue, kernel, local.size(), nullptr, global.data(), local.data(), 0,
                    nullptr, nullptr);
}

class OpenClExecutor final : public Executor {
public:
    OpenClExecutor(Context &context, std::vector<GpuKernel> kernels)
        : choice_(std::move(kernels), context.opencl_programs) {}

    size_t workspace_bytes() const override { return choice_.workspace_bytes(); }

    void run(const CallTensors &given, const pooltune_call &call) const override {
        const auto queue = static_cast<opencl::Queue>(call.stream);
        const opencl::Program::Place place = place_of(queue);
        ByRole<Region> tensors;
        std::ranges::copy(given, tensors.begin());
        Region &workspace = tensors[POOLTUNE_GPU_WORKSPACE];
        if (workspace_bytes() > 0 && call.workspace != nullptr) {
            workspace = {"workspace", call.workspace, static_cast<int64_t>(workspace_bytes()), sizeof(uint32_t), false};
            check_buffer(workspace, place.first);  // It is both read and written.
            workspace.written = true;
        }
        const auto &[kernel, codes] = choice_.pick(check_buffers(tensors, place.first));
        // A buffer that is released lasts until the queue is done with it.
        opencl::Owned<opencl::Memory> owned(nullptr, nullptr);
        if (workspace_bytes() > 0 && call.workspace == nullptr) {
            owned = POOLTUNE_OPENCL_CREATE(clCreateBuffer, clReleaseMemObject, place.first, opencl::mem_read_write,
                                           workspace_bytes(), nullptr);
            workspace.start = owned.get();
        }
        for (const GpuLaunch &launch : kernel.launches)
            enqueue(*codes[launch.code]->in(place).borrow_kernel(), launch, tensors, queue);
    }

    std::string describe() const override { return choice_.describe(); }

private:
    KernelChoice<opencl::Program> choice_;
};

}  // namespace

std::unique_ptr<Executor> make_opencl_executor(Context &context, const PassToRun &job) {
    return std::make_unique<OpenClExecutor>(context, gpu_kernels(job, Target::OpenCl));
}

std::unique_ptr<Executor> make_opencl_executor(Context &context, const ConversionToRun &job) {
    return std::make_unique<OpenClExecutor>(context, gpu_kernels(job, Target::OpenCl));
}

}  // namespace pooltune::internal
