#include "autotune/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>

#include "autotune/child.h"
#include "autotune/interrupt.h"
#include "autotune/message.h"
#include "autotune/quantities.h"
#include "generators/emit.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_bad_input = 2;

// An option whose text `parse` turns into its value, or refuses by throwing BadInput.
template <class Value>
void add_parsed(CLI::App &command, const char *flag, const char *type, std::optional<Value> &value,
                Value (*parse)(std::string_view, std::string_view), const char *help) {
    const auto set = [flag, &value, parse](const std::string &text) { value = parse(text, flag); };
    command.add_option_function<std::string>(flag, set, help)->type_name(type);
}

void add_text(CLI::App &command, const char *flag, const char *type, std::string &value, const char *help) {
    command.add_option(flag, value, help)->type_name(type);
}

void add_tools(CLI::App &command, CommandOptions &options) {
    add_text(command, "--tools", "DIR", options.tools, "To measure on another architecture: a pooltune built for it");
}

void add_timeout(CLI::App &command, CommandOptions &options) {
    add_parsed(command, "--timeout", "TIME", options.timeout, parse_budget,
               "Give up on one compile or measurement after this long");
}

void add_search_options(CLI::App &command, CommandOptions &options, const char *time_limit_help) {
    add_parsed(command, "--budget", "TIME", options.budget, parse_budget,
               "For each kernel, such as 500ms, 5s or 2m; overrides the config");
    add_parsed(command, "--time-limit", "TIME", options.time_limit, parse_budget, time_limit_help);
    add_parsed(command, "--seed", "N", options.seed, parse_seed,
               "Draw every fourth candidate at random, from this seed");
    add_parsed(command, "--shard", "I/N", options.shard, parse_shard, "Only part I of N, for `pooltune merge` to join");
}

void add_timing_options(CLI::App &command, CommandOptions &options) {
    add_parsed(command, "--threads", "N", options.threads, parse_threads, "A count or auto; overrides the config");
    add_text(command, "--only", "PATTERN", options.only, "Only workloads whose names match, such as 'stem*'");
}

void add_input(CLI::App &command, CommandOptions &options, const char *label, const char *help) {
    command.add_option(label, options.input, help)->type_name("")->required();
}

void add_folder_options(CLI::App &command, CommandOptions &options) {
    command.add_option("-o,--output", options.output, "The folder to write to")->type_name("DIR")->required();
    add_text(command, "--cc", "PATH", options.cc, "The C compiler that links (default: $CC, or cc)");
}

std::string emit_names() {
    std::string text;
    for (const EmitKind &kind : emit_kinds) {
        text += concat(text.empty() ? "" : &kind == &emit_kinds.back() ? " or " : ", ", kind.name);
    }
    return text;
}

void add_output_options(CLI::App &command, CommandOptions &options) {
    add_folder_options(command, options);
    add_text(command, "--name", "NAME", options.name, "Names NAME.o, NAME.h and their C function (default: kernels)");
    command.add_flag("--without-general", options.without_general, "Build for a runtime that has no general kernels");
    command.add_option("--emit", options.emit, "Also write each kernel's " + emit_names() + " to DIR/emit")
        ->type_name("KIND,...")
        ->delimiter(',')
        ->allow_extra_args(false);
}

void check_options(CommandOptions &options) {
    if (options.timeout == 0.0) throw BadInput("--timeout is 0, but nothing could finish in that time");
    if (options.time_limit == 0.0) throw BadInput("--time-limit is 0, but nothing could finish in that time");
    for (const std::string &kind : options.emit) {
        if (std::ranges::count(emit_kinds, kind, &EmitKind::name) > 0) continue;
        throw BadInput("--emit is " + excerpt(kind) + ", but it must be " + emit_names());
    }
    std::sort(options.emit.begin(), options.emit.end());
    options.emit.erase(std::unique(options.emit.begin(), options.emit.end()), options.emit.end());
}

void parse(CLI::App &app, CommandLine &line, int argc, char **argv) {
    try {
        app.parse(argc, argv);
        check_options(line.options);
    } catch (const CLI::ParseError &error) {
        line.status = app.exit(error) == 0 ? 0 : exit_bad_input;
    }
}

}  // namespace

CommandLine parse_pooltune_line(int argc, char **argv) {
    CommandLine line;
    CommandOptions &options = line.options;
    CLI::App app("Tunes and builds pooling kernels for a model's layers.", "pooltune");
    app.set_version_flag("--version", "pooltune " POOLTUNE_VERSION);
    app.require_subcommand(0, 1);

    CLI::App &tune = *app.add_subcommand("tune", "Search for each kernel's fastest schedule, and build the winners");
    add_input(tune, options, "CONFIG", "The workloads to tune, or an .onnx model");
    add_output_options(tune, options);
    add_search_options(tune, options, "For all searches, shared by expected gain (default: none)");
    tune.add_flag("--exhaustive", options.exhaustive, "Try every schedule, with no budget")->excludes("--budget");
    add_text(tune, "--runner", "COMMAND", options.runner, "Compile here and measure through this, such as 'ssh board'");
    add_parsed(tune, "--candidates", "N", options.candidates, parse_count,
               "With --runner: for each kernel, at most (default: 16)");
    tune.get_option("--candidates")->needs("--runner")->excludes("--exhaustive");
    add_timing_options(tune, options);
    add_tools(tune, options);
    add_timeout(tune, options);
    tune.add_flag("--prune", options.prune, "Drop the folder's winners for targets that the config does not list");

    CLI::App &build = *app.add_subcommand("build", "Build kernels with no timing");
    add_input(build, options, "FILE", "A tuned.yaml for its winners, or a config for default schedules");
    add_output_options(build, options);
    add_timeout(build, options);

    CLI::App &check = *app.add_subcommand("check", "Validate a config and print each workload's output shape");
    add_input(check, options, "CONFIG", "The config to check");
    check.add_flag("--knobs", options.knobs, "Also list each kernel's search space");

    CLI::App &importing = *app.add_subcommand("import", "Write a config of an ONNX model's pooling layers");
    add_input(importing, options, "MODEL", "An .onnx file");
    add_text(importing, "-o,--output", "FILE", options.output, "The config to write (default: standard output)");
    for (CLI::App *command : {&importing, &tune}) {
        command->add_option("--input-shape", options.input_shapes, "Of an ONNX model's input, as in image=1x3x224x224")
            ->type_name("NAME=SHAPE")
            ->allow_extra_args(false);
    }

    CLI::App &bench = *app.add_subcommand("bench", "Verify and time the kernels that the runtime would run");
    add_input(bench, options, "CONFIG", "The workloads to time");
    add_text(bench, "--kernels", "FILE", options.kernels, "A kernels.so; without it, the general kernels run");
    bench.add_flag("--json", options.json, "Print JSON instead of a table");
    add_timing_options(bench, options);
    add_timeout(bench, options);

    CLI::App &pack =
        *app.add_subcommand("pack", "Compile candidates into a folder that measures them on another machine");
    add_input(pack, options, "CONFIG", "The workloads to tune");
    add_folder_options(pack, options);
    add_parsed(pack, "--candidates", "N", options.candidates, parse_count, "For each kernel, at most (default: 16)");
    add_tools(pack, options);
    add_timeout(pack, options);

    CLI::App &merge =
        *app.add_subcommand("merge", "Take the measurements of packs or shards into one folder, and build");
    merge.add_option("FOLDER", options.inputs, "What `pack` or `tune --shard` wrote")->type_name("")->required();
    add_output_options(merge, options);
    merge
        .add_option("--log", options.logs, "A log that `measure` wrote; may be repeated (default: FOLDER/trials.jsonl)")
        ->type_name("FILE")
        ->allow_extra_args(false);
    add_timeout(merge, options);

    CLI::App &report =
        *app.add_subcommand("report", "Write DIR/report.html: winners, speed-ups, searches and failures");
    add_input(report, options, "DIR", "The folder that `tune` or `merge` wrote");
    add_timeout(report, options);

    std::vector<std::string_view> names;
    for (const CLI::App *command : app.get_subcommands({})) names.emplace_back(command->get_name());
    if (argc > 1 && argv[1][0] != '-' && std::ranges::count(names, argv[1]) == 0) {
        throw BadInput(
            concat(excerpt(argv[1]), " is not one of the commands ", join(names, ", "), suggestion(argv[1], names)));
    }
    parse(app, line, argc, argv);
    if (line.status) return line;
    if (bench.count("--kernels") > 0 && options.kernels.empty()) throw BadInput("--kernels is empty");
    if (tune.count("--runner") > 0 && options.runner.find_first_not_of(" \t") == std::string::npos) {
        throw BadInput("--runner is empty");
    }
    if (app.get_subcommands().empty()) {
        std::fputs(app.help().c_str(), stderr);
        line.status = exit_bad_input;
    } else {
        line.subcommand = app.get_subcommands().front()->get_name();
    }
    return line;
}

CommandLine parse_measure_line(int argc, char **argv) {
    CommandLine line;
    CommandOptions &options = line.options;
    options.input = options.output = own_folder();
    CLI::App app("Verifies and times the candidates that `pooltune pack` put beside this program.", "measure");
    app.set_version_flag("--version", "pooltune " POOLTUNE_VERSION);
    add_text(app, "-o,--output", "DIR", options.output, "Where the log goes (default: beside this program)");
    add_search_options(app, options, "For the whole run, shared by expected gain (default: 10m)");
    app.add_flag("--relay", options.relay)->group("");  // Hidden: see relay.h.
    add_timing_options(app, options);
    add_timeout(app, options);
    parse(app, line, argc, argv);
    return line;
}

int guarded_main(int (*run)(int, char **), int argc, char **argv) {
    std::signal(SIGCHLD, SIG_DFL);  // A parent that ignored it would make children's exit statuses vanish.
    try {
        const int status = run(argc, argv);
        if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
        return status;
    } catch (const Interrupted &interrupt) {
        // Dying of the signal, unlike any exit status, also stops a shell's loop.
        std::signal(interrupt.signal, SIG_DFL);
        std::raise(interrupt.signal);
        return exit_failure;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "pooltune: %s\n", error.what());
        return dynamic_cast<const BadInput *>(&error) != nullptr ? exit_bad_input : exit_failure;
    }
}

}  // namespace pooltune::internal
