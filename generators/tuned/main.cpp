// pooltune-compile: one job, one kernel, one process. Halide's output depends on what a process has compiled before,
// and a failed assertion in LLVM ends it.
#include <fstream>

#include "generators/job.h"
#include "generators/target.h"
#include "generators/tool_main.h"
#include "generators/tuned/generator.h"
#include "schedules/space.h"

namespace pooltune::internal {
namespace {

void compile_for_gpu(const CompileJob &job, const KernelSpec &spec, const Schedule &schedule) {
    const gpu::LoweredKernel kernel = generate_gpu_kernel(spec, schedule, job.symbol);
    Halide::Module host(job.symbol, halide_target(job.cpu));
    host.set_any_strict_float(true);
    host.append(kernel.host.functions().front());
    host.compile({{Halide::OutputFileType::object, job.output + ".o"}});
    for (const std::string &kind : job.emit) {
        const std::string_view extension = emitted_extension(kind, job.target);
        if (extension.empty()) continue;
        std::ofstream file;
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file.open(concat(job.output, extension));
        kind == "stmt" ? file << kernel.statement : file << kernel.code;
        file.close();
    }
}

void compile(const CompileJob &job) {
    const KernelSpec spec{make_view(resolve(job.request), job.pass), job.pass, job.target};
    const Schedule schedule = from_settings(spec, job.settings);
    if (schedule.algorithm == Algorithm::General)
        throw std::invalid_argument("the general kernel is part of the runtime");
    if (is_gpu(job.target)) return compile_for_gpu(job, spec, schedule);
    std::map<Halide::OutputFileType, std::string> files{{Halide::OutputFileType::object, job.output + ".o"}};
    for (const std::string &kind : job.emit) {
        const std::string_view extension = emitted_extension(kind, job.target);
        if (extension.empty()) continue;
        files[kind == "stmt" ? Halide::OutputFileType::stmt : Halide::OutputFileType::assembly] =
            concat(job.output, extension);
    }
    generate_kernel(spec, schedule, job.symbol).compile(files);
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    return pooltune::internal::run_tool([&] {
        if (argc != 2) throw std::invalid_argument("this tool is run by the pooltune command");
        pooltune::internal::compile(nlohmann::json::parse(argv[1]));
    });
}
