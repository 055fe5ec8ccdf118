// A pack's `measure`. It needs no library but glibc, so it reads no YAML.
#include "autotune/command_line.h"
#include "autotune/interrupt.h"

namespace pooltune::internal {
namespace {

int run(int argc, char **argv) {
    CommandLine line = parse_measure_line(argc, argv);
    if (line.status) return *line.status;
    constexpr double default_time_limit = 600;
    if (!line.options.time_limit) line.options.time_limit = default_time_limit;
    catch_interrupts();
    return measure_command(line.options);
}

}  // namespace
}  // namespace pooltune::internal

int main(int argc, char **argv) {
    return pooltune::internal::guarded_main(pooltune::internal::run, argc, argv);
}
