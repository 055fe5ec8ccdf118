// A file of machine code serves one architecture, which goes by its baseline target: x86-64 or arm64.
#pragma once

#include <elf.h>

#include <cstring>
#include <fstream>
#include <optional>
#include <string>

#include "problem/target.h"

namespace pooltune::internal {

struct Architecture {
    Target baseline;
    std::string_view gnu_name;  // How a compiler's triplet begins.
    int elf_machine;

    constexpr std::string_view name() const { return internal::name(baseline); }
    // A GPU kernel is text and a little code for the CPU, so it can be built for any architecture.
    constexpr bool takes(Target target) const { return is_gpu(target) || runs(target, baseline); }
    constexpr bool operator==(const Architecture &) const = default;
};

inline constexpr std::array<Architecture, 2> architectures{
    {{Target::X86_64, "x86_64", EM_X86_64}, {Target::Arm64, "aarch64", EM_AARCH64}}};

// `cpu` is not a GPU.
constexpr Architecture architecture_of(Target cpu) {
    return architectures[is_x86(cpu) ? 0 : 1];
}

inline constexpr Architecture own_architecture = architecture_of(all_targets.front());

// Nothing if the file cannot be read or is not ELF.
inline std::optional<Elf64_Ehdr> read_elf_header(const std::string &path) {
    Elf64_Ehdr header{};
    if (!std::ifstream(path, std::ios::binary).read(reinterpret_cast<char *>(&header), sizeof header)) return {};
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
    return header;
}

}  // namespace pooltune::internal
