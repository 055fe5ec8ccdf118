// Compiles every general kernel for one target while pooltune is built:
//
//     pooltune-general TARGET CPU TYPES OBJECT TABLE
//
// A GPU's object is for programs that run on CPU. Kernels for other types than TYPES, such as f32,f16, are left out.
// TABLE is a C++ file that lists the object's entry points in the order of `variants` and their shapes(), and then
// of sweep_variants(); or for a GPU, of `gpu_variants`.
#include <cstddef>
#include <fstream>
#include <iostream>

#include "generators/general/generators.h"
#include "generators/general/gpu.h"
#include "generators/target.h"
#include "generators/tool_main.h"
#include "problem/kernel_abi.h"
#include "problem/text.h"

static_assert(sizeof(pooltune_buffer) == sizeof(halide_buffer_t));
static_assert(offsetof(pooltune_buffer, host) == offsetof(halide_buffer_t, host));
static_assert(offsetof(pooltune_buffer, dim) == offsetof(halide_buffer_t, dim));
static_assert(sizeof(pooltune_dimension) == sizeof(halide_dimension_t));
static_assert(offsetof(pooltune_dimension, min) == offsetof(halide_dimension_t, min));
static_assert(offsetof(pooltune_dimension, extent) == offsetof(halide_dimension_t, extent));
static_assert(offsetof(pooltune_dimension, stride) == offsetof(halide_dimension_t, stride));

namespace pooltune::internal::general {
namespace {

using Types = std::vector<DataType>;

Types read_types(const std::string &list) {
    Types types;
    for (const std::string_view type : names(DataType{})) {
        if (concat(",", list, ",").find(concat(",", type, ",")) != std::string::npos) {
            types.push_back(*from_name<DataType>(type));
        }
    }
    return types;
}

// Only x86 reports the NaNs that a plain twin ignores.
bool is_wanted(const auto &variant, Target target, const Types &types) {
    return (!variant.plain || is_x86(target)) &&
           std::ranges::any_of(types, [&](DataType type) { return serves(variant, type); });
}

// Both append the kernels to `all`, and return the table's entries, of which an empty one is null.
std::vector<std::string> add_cpu_kernels(Halide::Module &all, const Halide::GeneratorContext &context, Target target,
                                         const Types &types) {
    std::vector<std::string> symbols;
    const auto add = [&](const AnyGenerator &generator, const auto &variant, const auto &...details) {
        symbols.push_back(
            concat(all.name(), variant.plain ? "_plain_" : "_", name(variant.routine), concat("_", details)...));
        Halide::Module module = generator->build_module(symbols.back());
        for (Halide::Internal::LoweredFunc &function : module.functions()) {
            function.linkage = Halide::LinkageType::External;  // With no metadata or argv wrapper.
            all.append(function);
        }
    };
    for (const Variant &variant : variants) {
        for (const Shape shape : shapes(variant, target)) {
            if (shape.lanes == 0 || !is_wanted(variant, target, types)) {
                symbols.emplace_back();
            } else {
                add(make_generator(context, variant, shape), variant, details(variant, shape));
            }
        }
    }
    for (const SweepVariant &sweep : sweep_variants(target)) {
        if (!is_wanted(sweep, target, types)) {
            symbols.emplace_back();
            continue;
        }
        add(make_sweep(context, sweep), sweep, sweep.across_channels ? "channels" : "rows", sweep.stride, sweep.reads,
            sweep.rows, sweep.lanes, sweep.pad + 1);
    }
    return symbols;
}

std::vector<std::string> add_gpu_kernels(Halide::Module &all, const Halide::GeneratorContext &context,
                                         const Types &types) {
    std::vector<std::string> symbols;
    for (const GpuVariant &variant : gpu_variants) {
        if (std::ranges::none_of(types, [&](DataType type) { return variant.serves(type); })) {
            symbols.emplace_back();
            continue;
        }
        symbols.push_back(concat(all.name(), "_", symbols.size()));
        all.append(make_gpu_kernel(context, variant, symbols.back()).host.functions().front());
    }
    return symbols;
}

void compile(Target target, Target cpu, const Types &types, const std::string &object_path,
             const std::string &table_path) {
    // Strides stay 32-bit, but one window may span more elements than that.
    const Halide::GeneratorContext context(halide_target(target).with_feature(Halide::Target::LargeBuffers));
    std::string prefix = concat("pooltune_general_", name(target));
    std::replace(prefix.begin(), prefix.end(), '-', '_');

    Halide::Module all(prefix, is_gpu(target) ? halide_target(cpu) : context.target());
    all.set_any_strict_float(true);
    std::string declarations;
    std::string entries;
    for (const std::string &symbol :
         is_gpu(target) ? add_gpu_kernels(all, context, types) : add_cpu_kernels(all, context, target, types)) {
        entries += symbol.empty() ? "nullptr,\n" : symbol + ",\n";
        if (!symbol.empty()) declarations += concat("void ", symbol, "();\n");
    }
    all.compile({{Halide::OutputFileType::object, object_path}});

    std::ofstream table;
    table.exceptions(std::ios::failbit | std::ios::badbit);
    table.open(table_path);
    table << "#pragma GCC visibility push(hidden)\nextern \"C\" {\n"
          << declarations << "extern void (*const " << prefix << "[])() = {\n"
          << entries << "};\n}\n#pragma GCC visibility pop\n";
    table.close();
}

}  // namespace
}  // namespace pooltune::internal::general

int main(int argc, char **argv) {
    using namespace pooltune::internal;
    const auto target = argc == 6 ? from_name<Target>(argv[1]) : std::nullopt;
    const auto cpu = target ? from_name<Target>(argv[2]) : std::nullopt;
    if (!cpu) {
        std::cerr << "usage: pooltune-general " << join(names(Target{}), "|") << " CPU TYPES OBJECT TABLE\n";
        return 2;
    }
    return run_tool([&] { general::compile(*target, *cpu, general::read_types(argv[3]), argv[4], argv[5]); },
                    concat("pooltune-general: cannot make ", argv[5], ": "));
}
