// pooltune-gpu-check: checks the runtime, its general kernels and a pack's candidates on a GPU. It needs nothing but
// the driver. scripts/gpu-check runs it.
#include <gtest/gtest.h>

#include <iostream>
#include <limits>

#include "autotune/yaml.h"
#include "tests/gpu/check/settings.h"

namespace pooltune::internal {
namespace {

constexpr const char *usage =
    "usage: pooltune-gpu-check cuda|opencl [--pack DIR] [--max-elements N] [--random-layers N] "
    "[--device | --overhead | --gtest_...]";

// Device names the GPU, and keeps it open until standard input ends.
enum class Mode { Tests, Device, Overhead };

struct CheckLine {
    Target target;
    Mode mode = Mode::Tests;
    fs::path pack{};
};

CheckLine read_check_line(std::span<char *> arguments) {
    const auto target = arguments.empty() ? std::nullopt : from_name<Target>(arguments[0]);
    if (!target || !is_gpu(*target)) throw BadInput(usage);
    CheckLine line{*target};
    for (size_t i = 1; i < arguments.size(); i++) {
        const std::string_view option = arguments[i];
        if (option == "--device" || option == "--overhead") {
            line.mode = option == "--device" ? Mode::Device : Mode::Overhead;
            continue;
        }
        if (++i == arguments.size()) throw BadInput(usage);
        const int64_t count = to_integer(arguments[i]).value_or(0);
        if (option == "--pack") {
            line.pack = arguments[i];
        } else if (option == "--max-elements" && count > 0) {
            check_settings.max_elements = count;
        } else if (option == "--random-layers" && count > 0) {
            check_settings.random_layers = count;
        } else {
            throw BadInput(usage);
        }
    }
    if (line.mode == Mode::Overhead && line.target != Target::Cuda) throw BadInput("--overhead is for cuda");
    return line;
}

std::vector<PackedKernel> read_packed_kernels(const CheckLine &line) {
    std::vector<PackedKernel> kernels;
    if (line.pack.empty()) return kernels;
    const Pack pack = read_pack(line.pack);
    for (size_t i = 0; i < pack.tasks.size(); i++) {
        const KernelTask &task = pack.tasks[i];
        if (task.spec.target != line.target || pack.candidates[i].empty()) continue;
        kernels.push_back({task, {}});
        for (const Settings &stored : pack.candidates[i]) {
            const Schedule schedule = from_settings(task.spec, stored);
            kernels.back().libraries.push_back(fs::absolute(line.pack / candidate_file({task, schedule})));
        }
    }
    return kernels;
}

int run_check(std::span<char *> arguments) {
    const CheckLine line = read_check_line(arguments);
    const std::vector<PackedKernel> packed = read_packed_kernels(line);
    register_packed_kernels(packed);
    if (testing::GTEST_FLAG(list_tests)) return RUN_ALL_TESTS();

    const std::unique_ptr<Gpu> gpu = open_gpu(line.target);
    const pooltune::Context context({.threads = 1});
    check_settings.gpu = gpu.get();
    check_settings.context = &context;
    std::cout << "Device: " << gpu->facts().name << (gpu->facts().simulated() ? " (simulated)" : "") << std::endl;
    if (line.mode == Mode::Device) std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    if (line.mode == Mode::Overhead) report_overhead(*gpu, packed);
    return line.mode == Mode::Tests ? RUN_ALL_TESTS() : 0;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    try {
        return pooltune::internal::run_check({argv + 1, argv + argc});
    } catch (const std::exception &error) {
        std::cerr << "pooltune-gpu-check: " << error.what() << "\n";
        return 1;
    }
}
