#include "tests/gpu/kernels/ptx.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "problem/text.h"

namespace pooltune::internal {
namespace {

bool contains(const std::string &text, const char *part) {
    return text.find(part) != std::string::npos;
}

std::vector<std::string> opcodes(const std::string &ptx) {
    std::vector<std::string> all;
    std::istringstream lines(ptx);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        std::string word;
        while (words >> word && word[0] == '@') continue;  // A predicate.
        if (!word.empty() && std::islower(word[0]) != 0) all.push_back(word);
    }
    return all;
}

// The exit status, and all that it printed.
std::pair<int, std::string> run_ptxas(const std::string &arguments) {
    FILE *pipe = popen(concat("ptxas ", arguments, " 2>&1").c_str(), "r");
    if (pipe == nullptr) throw std::runtime_error("cannot start a shell");
    std::string output;
    for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
    return {pclose(pipe), output};
}

}  // namespace

std::map<int, int> access_bits(const std::string &ptx, const std::string &opcode) {
    std::map<int, int> counts;
    for (const std::string &word : opcodes(ptx)) {
        if (!word.starts_with(opcode)) continue;
        const int lanes = contains(word, ".v4.") ? 4 : contains(word, ".v2.") ? 2 : 1;
        counts[lanes * std::stoi(word.substr(word.rfind('.') + 2))]++;
    }
    return counts;
}

std::string forbidden_instruction(const std::string &ptx) {
    for (const std::string &word : opcodes(ptx)) {
        const bool inexact = contains(word, ".ftz") || contains(word, ".approx") || contains(word, ".full");
        const bool atomic = word.starts_with("atom.") && word != "atom.global.max.u32";  // Any order gives one maximum.
        if (inexact || atomic || word.starts_with("red.") || contains(word, ".local")) return word;
    }
    return {};
}

bool has_ptxas() {
    return run_ptxas("--version").first == 0;
}

std::string assembly_trouble(const std::string &ptx) {
    const std::filesystem::path file = std::filesystem::temp_directory_path() / concat("pooltune-", getpid(), ".ptx");
    std::ofstream(file) << ptx;
    std::string trouble;
    for (const char *architecture : {"sm_80", "sm_90"}) {
        const auto [status, output] = run_ptxas(concat("-v -arch=", architecture, " -o /dev/null ", file));
        if (status != 0 || !contains(output, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"))
            trouble += concat(architecture, ": ", output);
    }
    std::filesystem::remove(file);
    return trouble;
}

}  // namespace pooltune::internal
