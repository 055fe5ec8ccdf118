// The pooltune command.
#include "autotune/command_line.h"
#include "autotune/descriptors.h"
#include "autotune/interrupt.h"

namespace pooltune::internal {
namespace {

int run(int argc, char **argv) {
    auto [status, subcommand, options] = parse_pooltune_line(argc, argv);
    if (status) return *status;
    check_function_name(options.name);
    if (subcommand == "import") return import_command(options);
    if (const int failed = subcommand == "tune" ? import_for_tuning(options) : 0) return failed;
    if (subcommand == "check") return check_command(options);
    if (subcommand == "bench") return bench_command(options);
    catch_interrupts();
    if (subcommand == "tune") return tune_command(options);
    if (subcommand == "build") return build_command(options);
    if (subcommand == "report") return report_command(options);
    return subcommand == "pack" ? pack_command(options) : merge_command(options);
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    return pooltune::internal::guarded_main(pooltune::internal::run, argc, argv);
}
