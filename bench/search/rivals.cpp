#include "bench/search/rivals.h"

#include <HalideRuntime.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <cmath>

#include "autotune/object_store.h"
#include "autotune/progress.h"
#include "autotune/table.h"
#include "bench/search/direct.h"
#include "bench/search/stock.h"
#include "measure/timing_tensors.h"
#include "measure/verify.h"
#include "runtime/thread_pool.h"

namespace pooltune::internal {
namespace {

constexpr std::array<const char *, 2> autoschedulers{"adams2019", "mullapudi2016"};
constexpr int most_unrolled_terms = 32;
constexpr TimingEffort rivals_effort{7, 0.1};

struct Rival {
    const char *autoscheduler;
    Spelling spelling;

    std::string name() const { return concat(autoscheduler, ".", internal::name(spelling)); }
    fs::path file(const fs::path &folder, const KernelTask &task, const char *extension) const {
        return fs::absolute(folder) / concat(readable_stem(task), ".", name(), extension);
    }
};

std::vector<Rival> rivals_of(const KernelTask &task) {
    const View &view = task.spec.view;
    const auto is_plain = [](const Window &w) { return w.is_fixed() && !w.adaptive && w.dilation == 1; };
    if (view.dtype != DataType::F32 || (view.op != Op::Max && view.op != Op::Avg) ||
        task.spec.pass == Pass::BackwardFromXY || !std::ranges::all_of(view.windows, is_plain)) {
        throw std::runtime_error(task.label() + ": the direct algorithm is written only for plain f32 max and average");
    }
    const std::array<int, max_rank> terms = direct_terms(view, task.spec.pass);
    std::vector<Rival> rivals;
    for (const char *autoscheduler : autoschedulers) {
        rivals.push_back({autoscheduler, Spelling::Loops});
        if (terms[0] * terms[1] * terms[2] <= most_unrolled_terms)
            rivals.push_back({autoscheduler, Spelling::Unrolled});
    }
    return rivals;
}

// An autoscheduler may leave parallel loops even for one thread. This spares them Halide's thread pool.
int run_in_turn(void *context, halide_task_t task, int first, int count, uint8_t *closure) {
    for (int i = first; i < first + count; i++) {
        if (const int error = task(context, i, closure)) return error;
    }
    return 0;
}

class LoadedRival {
public:
    LoadedRival(const fs::path &file, const KernelSpec &spec)
        : library_(open_library(file)),
          entry_(find<int(void **)>(concat(direct_function, "_argv"))),
          pass_(spec.pass),
          position_bits_(8 * position_bytes(spec.view.taps())) {
        find<decltype(halide_set_custom_do_par_for)>("halide_set_custom_do_par_for")(run_in_turn);
        // The default one aborts.
        find<decltype(halide_set_error_handler)>("halide_set_error_handler")(
            [](void *, const char *text) { tell(text); });
        for (const Axis &axis : direct_axes(spec.view, false)) whole_.emplace_back(0, axis.extent, axis.stride);
        for (const Axis &axis : direct_axes(spec.view, true)) pooled_.emplace_back(0, axis.extent, axis.stride);
    }

    void operator()(const Operands &operands) {
        const bool backward = is_backward(pass_);
        halide_buffer_t source = buffer(operands.source, halide_type_of<float>(), backward);
        halide_buffer_t result = buffer(operands.result, halide_type_of<float>(), !backward);
        halide_buffer_t saved = buffer(operands.saved, {halide_type_uint, position_bits_}, true);
        std::array<void *, 3> arguments{&source, &result, &saved};
        if (backward && !operands.saved.empty()) std::swap(arguments[1], arguments[2]);
        if (entry_(arguments.data()) != 0) throw std::runtime_error("it returned an error");
    }

private:
    template <class Function>
    Function *find(const std::string &symbol) const {
        return reinterpret_cast<Function *>(dlsym(library_.get(), symbol.c_str()));
    }

    halide_buffer_t buffer(std::span<std::byte> bytes, halide_type_t type, bool pooled) {
        std::vector<halide_dimension_t> &axes = pooled ? pooled_ : whole_;
        return {0,           nullptr, reinterpret_cast<uint8_t *>(bytes.data()), 0, type, static_cast<int>(axes.size()),
                axes.data(), nullptr};
    }

    std::shared_ptr<void> library_;
    int (*entry_)(void **);
    Pass pass_;
    uint8_t position_bits_;
    std::vector<halide_dimension_t> whole_, pooled_;
};

}  // namespace

void compile_rivals(const std::string &config, const fs::path &folder, size_t every) {
    const OutputFolder output(folder);
    const std::string tool = tool_path("pooltune-autoschedule");
    const fs::path runtime = output.scratch() / "runtime.o";
    run_child({{tool, runtime}}, patient_timeout);
    const std::vector<KernelTask> tasks = kernel_tasks(read_config(config));
    Progress progress("autoscheduling", (tasks.size() + every - 1) / every);
    for (size_t index = 0; index < tasks.size(); index += every) {
        const KernelTask &task = tasks[index];
        std::vector<Rival> rivals = rivals_of(task);
        std::erase_if(rivals, [&](const Rival &rival) {
            return fs::exists(rival.file(folder, task, ".so")) || fs::exists(rival.file(folder, task, ".failed"));
        });
        std::vector<Invocation> jobs(rivals.size());
        std::ranges::transform(rivals, jobs.begin(), [&](const Rival &rival) {
            return Invocation{{tool, config, concat(index), rival.autoscheduler, concat(name(rival.spelling)),
                               rival.file(output.scratch(), task, ".o")}};
        });
        std::optional<Verifier> verifier;
        const auto keep = [&](const Rival &rival) {
            const fs::path linked = rival.file(output.scratch(), task, ".so");
            run_child({{"cc", "-shared", rival.file(output.scratch(), task, ".o"), runtime, "-o", linked}},
                      patient_timeout);
            if (!verifier) {
                verifier.emplace(std::vector{make_sample(task.workload.request, task.spec.pass, Pattern::Relu, 1)},
                                 task.spec.pass);
            }
            LoadedRival run(linked, task.spec);
            const std::string mismatch = verifier->check([&](const Request &, const Operands &on, bool) { run(on); });
            if (!mismatch.empty()) throw std::runtime_error(mismatch);
            fs::rename(linked, rival.file(folder, task, ".so"));
        };
        run_children(jobs, available_threads(), patient_timeout, [&](size_t job, const ChildFailed *failure) {
            try {
                if (failure != nullptr) throw ChildFailed(*failure);
                keep(rivals[job]);
            } catch (const std::runtime_error &error) {
                progress.note(concat(task.label(), " by ", rivals[job].name(), ": ", error.what()));
                replace_file(rivals[job].file(folder, task, ".failed"), error.what());
            }
        });
        progress.advance(task.label());
    }
}

void time_rivals(const std::string &config, const fs::path &folder, const std::string &kernels) {
    const Row columns{"adams2019.loops", "mullapudi2016.loops", "adams2019", "mullapudi2016", "fastest"};
    std::vector<Row> rows{{"kernel", "pooltune"}};
    rows[0].insert(rows[0].end(), columns.begin(), columns.end());
    std::map<std::string, std::vector<double>> all_ratios;
    for (const KernelTask &task : kernel_tasks(read_config(config))) {
        std::vector<Rival> rivals = rivals_of(task);
        std::erase_if(rivals, [&](const Rival &rival) { return !fs::exists(rival.file(folder, task, ".so")); });
        if (rivals.empty()) continue;
        pooltune::Context context = make_context(1, task.spec.target);
        context.load(kernels);
        TimingTensors tensors(task.workload.request, task.spec.pass, Cache::Warm);
        std::vector<TimedCall> calls{tensors.timed_call(plan_pass(context, task.workload.request, task.spec.pass))};
        for (const Rival &rival : rivals) {
            calls.push_back({[&, run = LoadedRival(rival.file(folder, task, ".so"), task.spec)]() mutable {
                run(tensors.next());
            }});
        }
        const std::vector<RoundSummary> times = time_interleaved(calls, rivals_effort);
        Row &row = rows.emplace_back(Row{task.label(), format_time(times[0].median)});
        // Each column has the fastest of the rivals whose names start with its own.
        for (const std::string &column : columns) {
            double fastest = 0;
            for (size_t i = 0; i < rivals.size(); i++) {
                if (column != columns.back() && !rivals[i].name().starts_with(column)) continue;
                if (fastest == 0 || times[i + 1].median < fastest) fastest = times[i + 1].median;
            }
            row.push_back(format_ratio(fastest, times[0].median));
            if (fastest > 0) all_ratios[column].push_back(fastest / times[0].median);
        }
    }
    Row &means = rows.emplace_back(Row{"geometric mean", ""});
    for (const std::string &column : columns) {
        const std::vector<double> &ratios = all_ratios[column];
        double logs = 0;
        for (const double ratio : ratios) logs += std::log(ratio) / static_cast<double>(ratios.size());
        means.push_back(fmt::format("{:.2f}x of {}", std::exp(logs), ratios.size()));
    }
    fmt::print("{}", format_table(rows, "lrrrrrr"));
}

}  // namespace pooltune::internal
