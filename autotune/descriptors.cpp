#include "autotune/descriptors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "autotune/build_info.h"
#include "autotune/object_store.h"
#include "problem/kernel_abi.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

// The keywords of C and C++, and the names that every program using pooltune has already.
constexpr std::string_view taken_names =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class"
    " co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype"
    " default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int"
    " long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch"
    " template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq main std pooltune pooltune_kernels ";

// Three-digit octal escapes cannot run into the next character, and leave no trigraphs.
std::string c_string(std::string_view text) {
    std::string literal = "\"";
    for (const unsigned char byte : text) {
        const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
        literal += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
    }
    return literal + "\"";
}

std::string sizes_source(const std::string &variable, const Variation &variation, const Launch &cut) {
    std::vector<int> codes;
    for (const Varies varies : variation) codes.push_back(static_cast<int>(varies));
    return fmt::format("static const struct pooltune_sizes {} = {{{{{}}}, {{{}}}}};\n", variable, join(codes, ", "),
                       join(cut.least_steps, ", "));
}

}  // namespace

void check_function_name(const std::string &name) {
    constexpr size_t longest = 200;
    const bool word =
        std::all_of(name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) || c == '_'; });
    if (name.empty() || name.size() > longest || !word || std::isdigit(name[0]) != 0) {
        throw BadInput(
            fmt::format("--name is {}, but it must be a C identifier: up to {} letters, digits and "
                        "underscores, not starting with a digit",
                        excerpt(name), longest));
    }
    if (taken_names.find(" " + name + " ") != std::string_view::npos) {
        throw BadInput(fmt::format("--name is {}, but that already has a meaning in C, C++ or pooltune", name));
    }
}

std::string descriptor_source(const std::vector<ChosenKernel> &kernels, const std::string &function) {
    std::string declarations;
    std::string rows;
    for (const ChosenKernel &kernel : kernels) {
        const auto &[workload, spec] = kernel.task;
        const std::string symbol = kernel_symbol(kernel);
        const Launch cut = symbol.empty() ? Launch{} : launch(spec, kernel.schedule);
        const std::string twin = cut.has_twin ? symbol + POOLTUNE_WITHOUT_NAN : "";
        for (const std::string &name : {symbol, twin}) {
            if (!name.empty()) declarations += fmt::format("pooltune_kernel_function {};\n", name);
        }
        std::string sizes = "0";
        if (spec.view.varies()) {
            const std::string variable = concat("pooltune_sizes_", &kernel - kernels.data());
            declarations += sizes_source(variable, variation(workload.problem), cut);
            sizes = "&" + variable;
        }
        rows += fmt::format("        {{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}},\n", c_string(workload.name),
                            c_string(signature(spec.view)), c_string(name(spec.pass)), c_string(name(spec.target)),
                            c_string(to_string(kernel.schedule)), spec.view.outer, cut.group, cut.parts,
                            symbol.empty() ? "0" : symbol, twin.empty() ? "0" : twin, sizes);
    }
    return fmt::format(R"({}
{}
__attribute__((visibility("default"))) const struct pooltune_kernels *{}(void) {{
    static const struct pooltune_kernel rows[] = {{
{}        {{0}} /* C has no empty arrays. */
    }};
    static const struct pooltune_kernels all = {{POOLTUNE_KERNEL_ABI, {}, rows}};
    return &all;
}}
)",
                       kernel_abi_source, declarations, function, rows, kernels.size());
}

std::string header_source(const std::string &function) {
    return fmt::format(R"({0} Link {1}.o and pooltune's runtime. */
#ifndef POOLTUNE_BUILT_{1}_H
#define POOLTUNE_BUILT_{1}_H

#include <pooltune/pooltune.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* The built kernels, for pooltune_context_add() or pooltune::Context::add(). */
const pooltune_kernels *{1}(void);

#ifdef __cplusplus
}}
#endif

#endif
)",
                       header_mark, function);
}

}  // namespace pooltune::internal
