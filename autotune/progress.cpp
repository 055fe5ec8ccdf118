#include "autotune/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "autotune/child.h"

namespace pooltune::internal {
namespace {

constexpr size_t bar_width = 20;

bool can_redraw() {
    const char *kind = std::getenv("TERM");
    return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Not fmt::print, which throws: a terminal that has gone away must not cost the results.
void say(const std::string &text) {
    std::fputs(text.c_str(), stderr);
}

}  // namespace

void tell(const std::string &line) {
    say(line + "\n");
}

void warn(const std::string &message) {
    tell("warning: " + message);
}

Progress::Progress(std::string verb, size_t steps, double step_seconds)
    : verb_(std::move(verb)),
      steps_(steps),
      guess_(step_seconds),
      start_(clock_seconds()),
      step_start_(start_),
      terminal_(steps > 0 && can_redraw()) {
    show("");
}

Progress::~Progress() {
    erase();
}

void Progress::erase() const {
    if (terminal_) say("\r\033[K");
}

std::string Progress::time_left() const {
    const double step = done_ > 0 ? (step_start_ - start_) / static_cast<double>(done_) : guess_;
    if (step == 0 || done_ == steps_) return "";
    const double left = step * static_cast<double>(steps_ - done_) - std::min(step, clock_seconds() - step_start_);
    const auto seconds = static_cast<int64_t>(std::ceil(left));
    return fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
}

void Progress::show(const std::string &activity) {
    activity_ = activity;
    if (!terminal_) return;
    const size_t filled = bar_width * done_ / steps_;
    const std::string line = fmt::format("{} [{}{}] {}/{}{}  {}", verb_, std::string(filled, '#'),
                                         std::string(bar_width - filled, '.'), done_, steps_, time_left(), activity);
    // A line that wrapped could not be erased. Wrapping is also switched off, since some characters are two cells wide.
    say(fmt::format("\r\033[K\033[?7l{:.{}}\033[?7h", line, terminal_width() - 1));
}

void Progress::advance(const std::string &summary) {
    done_++;
    step_start_ = clock_seconds();
    if (!terminal_) say(fmt::format("[{} {}/{}{}] {}\n", verb_, done_, steps_, time_left(), summary));
    show("");
}

void Progress::note(const std::string &line) {
    erase();
    tell(line);
    show(activity_);
}

}  // namespace pooltune::internal
