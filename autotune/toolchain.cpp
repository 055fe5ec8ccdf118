#include "autotune/toolchain.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "autotune/child.h"
#include "autotune/message.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr double answer_timeout = 60;

// A relative path has to survive the change to the scratch folder.
std::string anchored(const std::string &program) {
    return program.find('/') == std::string::npos ? program : fs::absolute(program).string();
}

// A compiler that gives no known answer is taken for this machine's. The first link reports what is wrong with it.
Architecture ask_architecture(std::vector<std::string> compiler) {
    compiler.emplace_back("-dumpmachine");
    try {
        const std::string answer = run_child({compiler}, answer_timeout);
        for (const Architecture &architecture : architectures) {
            if (answer.find(concat(architecture.gnu_name, "-")) != std::string::npos) return architecture;
        }
        return own_architecture;
    } catch (const ChildFailed &) {
        return own_architecture;
    }
}

}  // namespace

Toolchains::Toolchains(const std::string &compiler) {
    if (!compiler.empty()) {
        stated_ = {compiler};
    } else if (const char *variable = std::getenv("CC")) {
        std::istringstream words(variable);
        for (std::string word; words >> word;) stated_.push_back(word);
    }
    if (stated_.empty()) return;
    stated_[0] = anchored(stated_[0]);
    preferred_ = ask_architecture(stated_);
}

Target Toolchains::host() const {
    return preferred_ == own_architecture ? host_target() : preferred_.baseline;
}

Toolchain Toolchains::of(Architecture architecture) const {
    const std::string prefix = architecture == own_architecture ? "" : concat(architecture.gnu_name, "-linux-gnu-");
    Toolchain tools{architecture, {prefix.empty() ? "cc" : prefix + "gcc"}, prefix + "objcopy"};
    if (architecture == preferred_ && !stated_.empty()) tools.compiler = stated_;
    if (const char *variable = std::getenv("OBJCOPY"); variable != nullptr && *variable != '\0') {
        tools.objcopy = anchored(variable);
    }
    return tools;
}

Toolchain Toolchains::for_targets(const std::vector<Target> &targets) const {
    std::vector<Target> cpus = targets;
    std::erase_if(cpus, is_gpu);
    if (cpus.empty() || std::ranges::any_of(cpus, [&](Target cpu) { return preferred_.takes(cpu); })) {
        return of(preferred_);
    }
    if (stated_.empty()) return of(architecture_of(cpus[0]));
    throw BadInput(concat("the kernels are for ", name(cpus[0]), ", but ", printable(stated_[0]), " compiles for ",
                          preferred_.name(), ": add that target to the config, or change --cc or $CC"));
}

}  // namespace pooltune::internal
