// The pooltune command line. docs/command.md is its manual.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <cstdio>

#include "autotune/commands.h"
#include "autotune/config.h"
#include "autotune/descriptors.h"
#include "autotune/interrupt.h"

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

void add_input(CLI::App &command, CommandOptions &options, const char *label, const char *help) {
    command.add_option(label, options.input, help)->type_name("")->required();
}

void add_timeout(CLI::App &command, CommandOptions &options) {
    add_parsed(command, "--timeout", "TIME", options.timeout, parse_budget,
               "Give up on one compile or measurement after this long");
}

void add_output_options(CLI::App &command, CommandOptions &options) {
    command.add_option("-o,--output", options.output, "The folder to write to")->type_name("DIR")->required();
    add_text(command, "--name", "NAME", options.name, "Names NAME.o, NAME.h and their C function (default: kernels)");
    add_text(command, "--cc", "PATH", options.cc, "The C compiler that links (default: $CC, or cc)");
    command.add_option("--emit", options.emit, "Also write each kernel's stmt or asm to DIR/emit")
        ->type_name("stmt,asm")
        ->delimiter(',')
        ->allow_extra_args(false);
}

void add_timing_options(CLI::App &command, CommandOptions &options) {
    add_parsed(command, "--threads", "N", options.threads, parse_threads, "A count or auto; overrides the config");
    add_text(command, "--only", "PATTERN", options.only, "Only workloads whose names match, such as 'stem*'");
}

void check_options(CommandOptions &options) {
    check_function_name(options.name);
    for (const std::string &kind : options.emit) {
        if (kind == "stmt" || kind == "asm") continue;
        throw BadInput("--emit is " + excerpt(kind) + ", but this release supports only stmt and asm");
    }
    std::sort(options.emit.begin(), options.emit.end());
    options.emit.erase(std::unique(options.emit.begin(), options.emit.end()), options.emit.end());
    if (options.timeout == 0.0) throw BadInput("--timeout is 0, but nothing could finish in that time");
}

int run(int argc, char **argv) {
    CommandOptions options;
    CLI::App app("Tunes and builds pooling kernels for a model's layers.", "pooltune");
    app.set_version_flag("--version", "pooltune " POOLTUNE_VERSION);
    app.require_subcommand(0, 1);

    CLI::App &tune = *app.add_subcommand("tune", "Search for each kernel's fastest schedule, and build the winners");
    add_input(tune, options, "CONFIG", "The workloads to tune");
    add_output_options(tune, options);
    add_parsed(tune, "--budget", "TIME", options.budget, parse_budget,
               "For each kernel, such as 500ms, 5s or 2m; overrides the config");
    add_timing_options(tune, options);
    add_timeout(tune, options);

    CLI::App &build = *app.add_subcommand("build", "Build kernels with no timing");
    add_input(build, options, "FILE", "A tuned.yaml for its winners, or a config for default schedules");
    add_output_options(build, options);
    add_timeout(build, options);

    CLI::App &check = *app.add_subcommand("check", "Validate a config and print each workload's output shape");
    add_input(check, options, "CONFIG", "The config to check");
    check.add_flag("--knobs", options.knobs, "Also list each kernel's search space");

    CLI::App &bench = *app.add_subcommand("bench", "Verify and time the kernels that the runtime would run");
    add_input(bench, options, "CONFIG", "The workloads to time");
    add_text(bench, "--kernels", "FILE", options.kernels, "A kernels.so; without it, the general kernels run");
    bench.add_flag("--json", options.json, "Print JSON instead of a table");
    add_timing_options(bench, options);
    add_timeout(bench, options);

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
        return app.exit(error) == 0 ? 0 : exit_bad_input;
    }
    check_options(options);
    if (bench.count("--kernels") > 0 && options.kernels.empty()) throw BadInput("--kernels is empty");
    if (check.parsed()) return check_command(options);
    if (bench.parsed()) return bench_command(options);
    catch_interrupts();
    if (tune.parsed()) return tune_command(options);
    if (build.parsed()) return build_command(options);
    std::fputs(app.help().c_str(), stderr);
    return exit_bad_input;
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    using namespace pooltune::internal;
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
