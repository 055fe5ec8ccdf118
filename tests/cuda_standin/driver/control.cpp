// Counters, injected failures and error reports.
#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/cuda_standin/driver/api.h"

namespace pooltune::standin {
namespace {

class Controller final : public Control {
public:
    Counters counters() override { return read(&State::counters); }
    LaunchInfo last_launch() override { return read(&State::last_launch); }
    std::string last_error() override { return read(&State::last_error); }

    void fail(const char *function, int error, int skip) override {
        const std::lock_guard lock(state().mutex);
        state().injections.push_back({function, error, skip});
    }

    void run_kernels(bool run) override {
        const std::lock_guard lock(state().mutex);
        state().runs_kernels = run;
    }

    void reset() override {
        const std::lock_guard lock(state().mutex);
        state().counters = {};
        state().injections.clear();
        state().last_error.clear();
        state().runs_kernels = true;
    }

private:
    template <class T>
    static T read(T State::*member) {
        const std::lock_guard lock(state().mutex);
        return state().*member;
    }
};

bool is_sticky(int code) {
    return code == Code::illegal_address || code == Code::assertion ||
           (code >= Code::hardware_stack_error && code <= Code::launch_failed);
}

}  // namespace

State &state() {
    static auto *all = new State;  // Never destroyed, since other libraries call the driver while the process exits.
    return *all;
}

void read_environment() {
    const char *setting = std::getenv("POOLTUNE_STANDIN_FAIL");
    if (!setting) return;
    char function[64];
    int error = 0, skip = 0;
    require(std::sscanf(setting, "%63[^:]:%d:%d", function, &error, &skip) >= 2, Code::invalid_value,
            "POOLTUNE_STANDIN_FAIL must be FUNCTION:ERROR or FUNCTION:ERROR:SKIP");
    state().injections.push_back({function, error, skip});
}

void inject_failure(std::string_view function) {
    std::vector<Injection> &injections = state().injections;
    if (injections.empty()) return;
    const auto found = std::ranges::find(injections, function.substr(0, function.find('_')), &Injection::function);
    if (found == injections.end() || found->skip-- > 0) return;
    const int code = found->error;
    injections.erase(found);
    if (is_sticky(code)) ruin_current_context({code, "an injected fault"});
    throw Error(code, "an injected failure");
}

int report(const char *function, const Error &error) {
    state().last_error = std::string(function) + ": " + error.what();
    if (std::getenv("POOLTUNE_STANDIN_LOG")) std::fprintf(stderr, "CUDA stand-in: %s\n", state().last_error.c_str());
    return error.code;
}

extern "C" [[gnu::visibility("default")]] Control *pooltune_cuda_standin_control() {
    static Controller controller;
    return &controller;
}

POOLTUNE_CUDA_API cuGetErrorName(int error, const char **name) {
    if (!name) return Code::invalid_value;
#define POOLTUNE_NAME(code, value, text) \
    case value: *name = #text; return Code::success;
    switch (error) {
        POOLTUNE_NAME(success, 0, CUDA_SUCCESS)
        POOLTUNE_STANDIN_ERRORS(POOLTUNE_NAME)
        default: *name = nullptr; return Code::invalid_value;
    }
#undef POOLTUNE_NAME
}

}  // namespace pooltune::standin
