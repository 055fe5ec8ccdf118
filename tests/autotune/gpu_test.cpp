// The command from outside, for GPU targets: with no device, on the CUDA stand-in, and on PoCL.
#include "problem/json.h"
#include "tests/autotune/command_runner.h"

namespace pooltune::internal {
namespace {

using testing::ContainsRegex;

class GpuCommandTest : public CommandTest {
protected:
    void write_config(const std::string &targets) const {
        write("gpu.yaml", "targets: [" + targets + R"(]
budget: 0s
workloads:
  - {name: tiny, op: max, shape: [1, 8, 8], kernel: 2, stride: 2, layout: channels_last,
     search: {algorithm: separable}}
)");
    }

    // `arguments` may start with more variables. The stand-in hides any real CUDA driver.
    static Arguments simulated(Arguments arguments) {
        arguments.insert(arguments.begin(), {"env", "LD_LIBRARY_PATH=" POOLTUNE_CUDA_STANDIN_DIRECTORY});
        return arguments;
    }
    static Arguments without_devices(Arguments arguments) {
        arguments.insert(arguments.begin(), {"POOLTUNE_STANDIN_DEVICES=0", "POOLTUNE_OPENCL_DEVICE=no such device"});
        return simulated(arguments);
    }

    std::vector<nlohmann::json> records(const std::string &file) const {
        std::vector<nlohmann::json> all;
        std::istringstream lines(read(file));
        for (std::string line; std::getline(lines, line);) all.push_back(nlohmann::json::parse(line));
        EXPECT_THAT(all, Not(IsEmpty()));
        return all;
    }

    void expect_no_times(const std::string &log) const {
        for (const nlohmann::json &record : records(log)) {
            EXPECT_EQ(record["device"], "pooltune stand-in 0");
            EXPECT_EQ(record["record"], "trial");
            EXPECT_EQ(record["outcome"], "ok") << record;
            EXPECT_EQ(record["cache"], "cold");
            EXPECT_EQ(record["seconds"], 0);
            EXPECT_EQ(record["score"], 0);
        }
    }
};

TEST_F(GpuCommandTest, GpusTimeWithAColdCacheUnlessTheConfigSaysOtherwise) {
    write_config("cuda");
    EXPECT_THAT(ok({command, "check", "gpu.yaml", "--knobs"}).out,
                AllOf(HasSubstr("1 kernel for cuda; threads auto, cold cache,"), HasSubstr("  block_threads ")));
    write_config("opencl, x86-64");
    EXPECT_THAT(ok({command, "check", "gpu.yaml"}).out, HasSubstr("x86-64, opencl; threads auto, warm cache (cold on"));
    write("gpu.yaml", "cache: warm\n" + read("gpu.yaml"));
    EXPECT_THAT(ok({command, "check", "gpu.yaml"}).out, HasSubstr("warm cache, 0 s"));
}

TEST_F(GpuCommandTest, WinnersOutliveAnotherConfigAndAnotherBatchSize) {
    write("gpu.yaml", "targets: cuda\nworkloads: [{name: tiny, op: max, shape: [2, 8, 8], kernel: 2, stride: 2}]");
    write("out/tuned.yaml", R"(format: 1
workloads:
  - {name: tiny, op: max, shape: [1, 8, 8], kernel: 2, stride: 2, kernels: [{pass: forward, target: cuda,
     schedule: {algorithm: separable, lanes: rows, vector_width: 1, tile_width: 1, block_threads: 64}}]}
)");
    const auto is_kept = AllOf(HasSubstr("target: cuda"), HasSubstr("tile_width: 1, block_threads: 64"));
    EXPECT_THAT(ok({command, "tune", "tiny.yaml", "-o", "out"}).out, HasSubstr("Kept 1 kernel"));
    EXPECT_THAT(read("out/tuned.yaml"), is_kept);
    ok(without_devices({command, "tune", "gpu.yaml", "-o", "out"}));
    EXPECT_THAT(read("out/tuned.yaml"), AllOf(is_kept, HasSubstr("[2, 8, 8]"), HasSubstr("target: x86-64")));
    ok({command, "tune", "tiny.yaml", "-o", "out", "--prune"});
    EXPECT_THAT(read("out/tuned.yaml"), Not(HasSubstr("cuda")));
}

TEST_F(GpuCommandTest, WithNoDeviceKernelsGetDefaultSchedulesAndTheOutputSaysSo) {
    write_config("x86-64, cuda, opencl");
    const Ended tuned = ok(without_devices({command, "tune", "gpu.yaml", "-o", "out", "--emit", "ptx,opencl,asm"}));
    EXPECT_THAT(tuned.err, AllOf(HasSubstr("cannot run cuda"), HasSubstr("cannot run opencl")));
    EXPECT_THAT(tuned.out, AllOf(HasSubstr("1 tuned; 2 default, not timed"), HasSubstr("no cuda device")));
    for (const nlohmann::json &record : records("out/trials.jsonl")) EXPECT_EQ(record["target"], "x86-64");
    const std::string stem = "out/emit/tiny.f32.channels_last.forward.";
    EXPECT_THAT(read(stem + "cuda.ptx"), HasSubstr(".entry"));
    EXPECT_THAT(read(stem + "opencl.cl"), HasSubstr("__kernel"));
    EXPECT_EQ(std::distance(fs::directory_iterator(root / "out/emit"), {}), 3);

    const std::string library = read("out/kernels.so");
    ok(without_devices({command, "build", "out/tuned.yaml", "-o", "out"}));
    EXPECT_EQ(read("out/kernels.so"), library);
    const Arguments bench{command, "bench", "gpu.yaml", "--kernels", "out/kernels.so"};
    EXPECT_THAT(expect_exit(1, without_devices(bench)).out, ContainsRegex("cuda +FAILED"));
    EXPECT_THAT(ok(simulated(bench)).out,
                AllOf(ContainsRegex("cuda +tuned +- "), ContainsRegex("opencl +tuned +[0-9]")));
}

TEST_F(GpuCommandTest, TheStandInVerifiesButItsTimesAreNeverStoredAndChooseNothing) {
    write_config("cuda");
    ok(without_devices({command, "tune", "gpu.yaml", "-o", "out"}));
    const std::string defaults = read("out/tuned.yaml");
    EXPECT_THAT(ok(simulated({command, "tune", "gpu.yaml", "-o", "out", "--budget", "2s"})).out,
                HasSubstr("1 verified on the stand-in, not timed"));
    expect_no_times("out/trials.jsonl");
    EXPECT_EQ(read("out/tuned.yaml"), defaults);

    ok(without_devices({command, "pack", "gpu.yaml", "-o", "pack", "--candidates", "2"}));
    EXPECT_THAT(expect_exit(1, without_devices({"pack/measure"})).err, HasSubstr("cannot run cuda"));
    ok(simulated({"pack/measure", "--budget", "2s"}));
    expect_no_times("pack/trials.jsonl");
    EXPECT_THAT(ok({command, "merge", "pack", "-o", "merged"}).out, HasSubstr("Nothing was timed on a real device"));
    EXPECT_EQ(read("merged/tuned.yaml"), defaults);
    EXPECT_FALSE(fs::exists(root / "merged/trials.jsonl"));
}

TEST_F(GpuCommandTest, OpenClIsTimedUnderItsDevicesOwnName) {
    write_config("opencl");
    ok({command, "pack", "gpu.yaml", "-o", "pack", "--candidates", "1"});
    ok(simulated({"pack/measure"}));
    const std::string device = records("pack/trials.jsonl").at(0)["device"];
    EXPECT_FALSE(device.empty());
    EXPECT_THAT(read_file("/proc/cpuinfo"), Not(HasSubstr(": " + device + "\n")));
    EXPECT_THAT(ok({command, "merge", "pack", "-o", "out"}).out, HasSubstr("Measured on " + device));
    for (const nlohmann::json &record : records("out/trials.jsonl")) {
        EXPECT_EQ(record["device"], device);
        EXPECT_GT(record["seconds"], 0) << record;
    }
    EXPECT_THAT(ok(simulated({command, "tune", "gpu.yaml", "-o", "out", "--threads", "3"})).out,
                HasSubstr("1 unchanged"));
    write("gpu.yaml", "cache: warm\n" + read("gpu.yaml"));
    const Ended again = ok(simulated({command, "tune", "gpu.yaml", "-o", "out"}));
    EXPECT_THAT(again.err, HasSubstr("cache changed"));
    EXPECT_THAT(again.out, AllOf(HasSubstr("1 tuned"), HasSubstr("opencl on " + device)));
}

TEST_F(GpuCommandTest, AWorkerWhoseDeviceFaultsIsReplaced) {
    write_config("cuda");
    ok({command, "pack", "gpu.yaml", "-o", "pack", "--candidates", "2"});
    // The first worker only names the device. The second's first launch is the default schedule's.
    write("pack/pooltune-worker", R"(#!/bin/sh
mkdir first 2>/dev/null || ! mkdir second 2>/dev/null || export POOLTUNE_STANDIN_FAIL=cuLaunchKernel:700:0
exec ')" POOLTUNE_WORKER "'\n");
    EXPECT_THAT(expect_exit(1, simulated({"pack/measure"})).err, HasSubstr("the device faulted"));
    std::vector<std::string> outcomes;
    for (const nlohmann::json &record : records("pack/trials.jsonl")) outcomes.push_back(record["outcome"]);
    EXPECT_THAT(outcomes, ElementsAre("crashed", "ok", "ok"));
    EXPECT_THAT(ok(simulated({"pack/measure"})).out, HasSubstr("1 verified on the stand-in"));
}

}  // namespace
}  // namespace pooltune::internal
