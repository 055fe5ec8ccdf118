// Machines with no GPU. A process opens a driver once, so each case runs in a new one.
#include <filesystem>
#include <fstream>

#include "tests/gpu/environment.h"
#include "tests/gpu/runtime_support.h"

namespace pooltune::internal {
namespace {

// Prints the refusal, and exits with 0 if it has the right status and the CPU still works.
[[noreturn]] void try_both(Target target) {
    const pooltune::Context context;
    try {
        plan_pass(context, marker_layer(0), Pass::Forward, false, target);
    } catch (const pooltune::Error &error) {
        std::fputs(error.what(), stderr);
        const bool cpu_works = forward(marker_plan(context, Target::X86_64), marker_input) == pooled;
        std::_Exit(error.status() == POOLTUNE_NO_DEVICE && cpu_works ? 0 : 1);
    }
    std::_Exit(2);
}

class NoDriver : public testing::Test {
protected:
    NoDriver() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

    // A folder in which the loader stops at a file that it cannot open, even on a machine that has the real library.
    static std::string folder_with_broken(const char *library) {
        const std::filesystem::path folder = std::filesystem::path(SCRATCH) / library;
        std::filesystem::create_directories(folder);
        std::ofstream(folder / library).put('\n');
        return folder;
    }
};

TEST_F(NoDriver, Cuda) {
    const ScopedVariable path("LD_LIBRARY_PATH", folder_with_broken("libcuda.so.1"));
    EXPECT_EXIT(try_both(Target::Cuda), testing::ExitedWithCode(0), "needs an NVIDIA driver.*libcuda.so.1");
}

TEST_F(NoDriver, CudaWithNoDevice) {
    const ScopedVariable path("LD_LIBRARY_PATH", POOLTUNE_CUDA_STANDIN_DIRECTORY);
    const ScopedVariable devices("POOLTUNE_STANDIN_DEVICES", "0");
    EXPECT_EXIT(try_both(Target::Cuda), testing::ExitedWithCode(0), "no GPU to use.*CUDA_ERROR_NO_DEVICE");
}

TEST_F(NoDriver, OpenClWithNoPlatform) {
    const ScopedVariable vendors("OCL_ICD_VENDORS", folder_with_broken("no-vendor"));
    EXPECT_EXIT(try_both(Target::OpenCl), testing::ExitedWithCode(0), "OpenCL has no platform");
}

TEST(Compatibility, MaxTargetIsOnlyForCpus) {
    EXPECT_THAT([] { pooltune::Context({.max_target = "cuda"}); }, refuses("max_target is 'cuda'"));
}

}  // namespace
}  // namespace pooltune::internal
