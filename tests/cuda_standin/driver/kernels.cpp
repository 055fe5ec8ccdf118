// Modules and launches.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "tests/cuda_standin/driver/api.h"
#include "tests/cuda_standin/ptx/executor.h"

namespace pooltune::standin {
namespace {

void write_error_log(const char *message, unsigned count, const int *options, void **values) {
    char *log = nullptr;
    void **size = nullptr;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == cuda::jit_error_log_buffer) log = static_cast<char *>(values[i]);
        if (options[i] == cuda::jit_error_log_buffer_size) size = &values[i];
    }
    if (!log || !size || !*size) return;
    std::snprintf(log, unsigned(reinterpret_cast<uintptr_t>(*size)), "%s", message);
    *size = reinterpret_cast<void *>(std::strlen(log));
}

void check_limits(const Kernel &kernel, const Launch &launch) {
    constexpr std::array<unsigned, 3> max_grid = {0x7fffffff, 65535, 65535}, max_block = {1024, 1024, 64};
    for (int axis = 0; axis < 3; axis++) {
        require(launch.grid[axis] > 0 && launch.block[axis] > 0, Code::invalid_value, "the launch is empty");
        require(launch.grid[axis] <= max_grid[axis], Code::invalid_value, "the grid is too large");
        require(launch.block[axis] <= max_block[axis], Code::invalid_value, "the block is too large");
    }
    const unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
    require(threads <= max_block_threads, Code::invalid_value, "the block has more than 1024 threads");
    require(threads <= kernel.max_threads, Code::invalid_value, "the block has more threads than .maxntid allows");
    require(kernel.static_shared_bytes + launch.dynamic_shared_bytes <= max_shared_bytes, Code::invalid_value,
            "the block has more than 48 KiB of shared memory");
}

std::vector<uint8_t> pack_parameters(const Kernel &kernel, void *const *arguments) {
    std::vector<uint8_t> packed(kernel.parameter_bytes);
    for (size_t i = 0; i < kernel.parameters.size(); i++) {
        if (!arguments || !arguments[i]) throw Error(Code::invalid_value, "an argument is missing");
        std::memcpy(&packed[kernel.parameters[i].offset], arguments[i], kernel.parameters[i].size);
    }
    return packed;
}

}  // namespace

// Whether loading is safe during a capture is not documented, so it counts as unsafe.
POOLTUNE_CUDA_API cuModuleLoadDataEx(cuda::Module *loaded, const void *image, unsigned count, int *options,
                                     void **values) {
    return call(__func__, &Counters::module_loads, [&] {
        Context &context = current_context();
        check_unsafe_call_allowed();
        require(image && (count == 0 || (options && values)), Code::invalid_value, "the image or an option is null");
        try {
            const auto parsed = std::make_shared<Module>(Module{&context, parse_ptx(static_cast<const char *>(image))});
            out(loaded) = cuda::Module(state().modules.add(parsed));
        } catch (const Error &error) {
            write_error_log(error.what(), count, options, values);
            throw;
        }
    });
}

POOLTUNE_CUDA_API cuModuleGetFunction(cuda::Function *function, cuda::Module loaded, const char *name) {
    return call(__func__, [&] {
        const Context &context = current_context();
        const std::shared_ptr<Module> &owner = state().modules.at(loaded);
        require(owner->context == &context, Code::invalid_handle, "the module is another context's");
        require(name != nullptr, Code::invalid_value, "the name is null");
        const auto found = std::ranges::find(owner->kernels, std::string_view(name), &Kernel::name);
        require(found != owner->kernels.end(), Code::not_found, "the module has no kernel of that name");
        out(function) = cuda::Function(state().functions.add(std::make_shared<Function>(Function{owner, &*found})));
    });
}

POOLTUNE_CUDA_API cuLaunchKernel(cuda::Function handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 cuda::Stream stream_handle, void **arguments, void **extra) {
    return call(__func__, &Counters::launches, [&] {
        Context &context = current_context();
        const Function &function = *state().functions.at(handle);
        Stream &stream = find_stream(stream_handle);
        require(function.owner->context == &context, Code::invalid_handle, "the function is another context's");
        require(stream.context == &context, Code::invalid_handle, "the stream is another context's");
        require(!extra, Code::not_supported, "the stand-in takes no packed arguments");

        const Kernel &kernel = *function.kernel;
        const Launch launch{{grid_x, grid_y, grid_z},
                            {block_x, block_y, block_z},
                            shared_bytes,
                            pack_parameters(kernel, arguments),
                            context.id};
        check_limits(kernel, launch);
        if (state().runs_kernels) {
            submit(stream, [function, launch] {
                state().counters.kernels_run++;
                const int64_t instructions = execute(*function.kernel, launch, state().memory);
                state().counters.instructions += instructions;
                return nanoseconds_per_operation + nanoseconds_per_instruction * double(instructions);
            });
        }
        state().last_launch = {kernel.name, &context,     stream_handle, context.device,
                               launch.grid, launch.block, shared_bytes};
    });
}

}  // namespace pooltune::standin
