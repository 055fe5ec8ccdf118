// The two halves of scripts/avx512-check:
//
//     emulated_check draw FOLDER FIRST_SEED GENERAL TUNED    Draws that many layers, and compiles the tuned ones
//     emulated_check run FOLDER                              Verifies them. It needs AVX-512, but no compiler
//
// An emulator is a hundred times slower than its host, so the layers are small and each gets only a few samples.
#include <fstream>
#include <iostream>

#include "generators/job.h"
#include "measure/verify.h"
#include "tests/support/lone_nan.h"
#include "tests/support/random_request.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

constexpr Target target = Target::X86_64_V4;

// Every other layer has few channels, which leaves room for long rows. Half stay with f32 max and avg.
Request draw_request(std::mt19937 &random) {
    RequestLimits limits{
        .elements = 3000, .taps = random() % 8 == 0 ? 300 : 30, .channels = random() % 2 == 0 ? 70 : 3};
    if (random() % 2 == 0) {
        limits.ops = pooling_ops;
        limits.dtypes = all_dtypes;
        limits.ties = all_ties;
        limits.adaptive = true;
    }
    return random_request(random(), limits);
}

KernelSpec spec_of(const CompileJob &job) {
    return {make_view(resolve(job.request), job.pass), job.pass, target};
}

// A job for the general kernel has no output.
CompileJob draw_job(const std::filesystem::path &folder, int seed, bool tuned) {
    std::mt19937 random(seed);
    while (true) {
        CompileJob job;
        job.request = draw_request(random);
        job.target = target;
        const std::vector<Pass> passes = resolve(job.request).kernel_passes();
        job.pass = passes[random() % passes.size()];
        if (!tuned) return job;
        const Schedule schedule = random_schedule(Space(spec_of(job)), random);
        if (schedule.algorithm == Algorithm::General) continue;
        job.settings = settings(schedule);
        job.output = concat(seed, ".so");
        BuiltKernel::compile(job.request, spec_of(job), schedule, folder / job.output);
        return job;
    }
}

void draw(const std::filesystem::path &folder, int first_seed, int general, int tuned) {
    std::ofstream cases;
    cases.exceptions(std::ios::failbit | std::ios::badbit);
    cases.open(folder / "cases.jsonl");
    for (int i = 0; i < general + tuned; i++)
        cases << nlohmann::json(draw_job(folder, first_seed + i, i >= general)) << std::endl;
}

std::string check(const CompileJob &job, const pooltune::Context &context, uint64_t seed) {
    const bool tuned = !job.output.empty();
    const View view = spec_of(job).view;
    // With 19 items, lanes across planes fill a vector and leave a remainder.
    const bool has_small_items = tuned && view.outer < 19 && view.item_inputs() + view.item_outputs() <= 500;
    const Request many = has_small_items ? with_outer(job.request, 19) : job.request;
    // Only data with no NaN keeps the results of a plain twin.
    const Pattern numbers = std::array{Pattern::Ties, Pattern::DenseExtremes, Pattern::Negative}[seed % 3];
    const Pattern specials = seed % 2 == 0 ? Pattern::SparseSpecials : Pattern::DenseSpecials;
    Verifier verifier({make_sample(many, job.pass, numbers, seed), make_sample(job.request, job.pass, specials, seed)},
                      job.pass);
    std::string mismatch = verifier.check(context, context, tuned);
    if (!mismatch.empty() || view.op != Op::Max || job.pass == Pass::Backward || is_integer(view.dtype))
        return mismatch;
    const int64_t reference_cost =
        resolve(job.request).output_elements() * view.taps() + view.outer * view.item_inputs();
    return check_lone_nans(context, job.request, job.pass, 1 + (tuned ? 100000 : 20000) / reference_cost);
}

// Each case is named before it runs, since a stray access ends the program.
bool run(const std::filesystem::path &folder) {
    if (host_target() != target) throw std::runtime_error("this CPU has no AVX-512");
    std::ifstream cases(folder / "cases.jsonl");
    int count = 0, wrong = 0;
    for (std::string line; std::getline(cases, line);) {
        std::cout << "case " << ++count << std::endl;
        const CompileJob job = nlohmann::json::parse(line);
        std::string mismatch;
        if (job.output.empty()) {
            mismatch = check(job, make_context(1, target), count);
        } else {
            const KernelSpec spec = spec_of(job);
            const BuiltKernel kernel(job.request, spec, from_settings(spec, job.settings), folder / job.output);
            mismatch = check(job, kernel.context(1), count);
        }
        if (mismatch.empty()) continue;
        std::cout << mismatch << "\n    " << line << std::endl;
        wrong++;
    }
    std::cout << wrong << " of " << count << " cases are wrong" << std::endl;
    return count > 0 && wrong == 0;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    try {
        if (words.size() == 2 && words[0] == "run") return pooltune::internal::run(words[1]) ? 0 : 1;
        if (words.size() != 5 || words[0] != "draw") throw std::invalid_argument("scripts/avx512-check runs this tool");
        pooltune::internal::draw(words[1], std::stoi(words[2]), std::stoi(words[3]), std::stoi(words[4]));
        return 0;
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
    }
    return 1;
}
