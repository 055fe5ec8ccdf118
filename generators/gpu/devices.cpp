#include "generators/gpu/devices.h"

#include <bit>
#include <numbers>
#include <numeric>
#include <set>

#include "generators/reducer.h"
#include "problem/text.h"
#include "schedules/gpu/schedules.h"

namespace pooltune::internal::gpu {
namespace {

using namespace Halide::Internal;
using Halide::cast;
using Halide::Expr;

// Moves accesses by an offset that depends on the array.
class Displace : public IRMutator {
protected:
    using IRMutator::visit;

    // In elements, or undefined.
    virtual Expr offset(const std::string &array, Halide::Type type) const = 0;

    Expr visit(const Load *op) override {
        const auto [index, alignment] = moved(mutate(op->index), op->alignment, offset(op->name, op->type));
        return Load::make(op->type, op->name, index, op->image, op->param, mutate(op->predicate), alignment);
    }

    Stmt visit(const Store *op) override {
        const auto [index, alignment] = moved(mutate(op->index), op->alignment, offset(op->name, op->value.type()));
        return Store::make(op->name, mutate(op->value), index, op->param, mutate(op->predicate), alignment);
    }

private:
    static std::pair<Expr, ModulusRemainder> moved(const Expr &index, ModulusRemainder alignment, const Expr &by) {
        if (!by.defined()) return {index, alignment};
        const auto wide = [&](const Expr &e) { return cast(by.type().with_lanes(e.type().lanes()), e); };
        const Ramp *ramp = index.as<Ramp>();
        return {ramp != nullptr ? Ramp::make(wide(ramp->base) + by, wide(ramp->stride), ramp->lanes) : wide(index) + by,
                alignment + modulus_remainder(by)};
    }
};

Expr call(const char *name, const std::vector<Expr> &arguments) {
    return Call::make(arguments[0].type(), name, arguments, Call::PureExtern);
}

Expr two_to(const Expr &exponent) {
    return Halide::reinterpret<double>(cast<uint64_t>(exponent + 1023) << 52);
}

// For a base that is not negative, and an exponent that is finite and not negative. The error is a few roundings times
// the exponent. CUDA's own pow() is a call, with instructions whose results are not specified.
Expr power_in_f64(const Expr &base, const Expr &exponent) {
    const auto fma = [](const Expr &a, const Expr &b, const Expr &c) { return call("llvm.fma.f64", {a, b, c}); };
    const Expr one(1.0), limit(1100.0);
    // base = mantissa * 2^whole, with the mantissa within a factor of sqrt(2) of 1.
    const Expr is_tiny = base < Expr(0x1p-1022);
    const Expr bits = Halide::reinterpret<int64_t>(select(is_tiny, base * Expr(0x1p54), base));
    const Expr shift = (bits - Expr(std::bit_cast<int64_t>(std::numbers::sqrt2 / 2))) >> 52;
    const Expr mantissa = Halide::reinterpret<double>(bits - shift * Expr(int64_t{1} << 52));
    const Expr whole = cast<double>(cast<int>(shift) - select(is_tiny, 54, 0));
    const Expr s = (mantissa - one) / (mantissa + one);
    Expr series(0.0);  // Of 2 atanh(s) / (s ln 2).
    for (int n = 21; n > 0; n -= 2) series = fma(series, s * s, Expr(2 / (n * std::numbers::ln2)));

    const Expr low = exponent * (s * series);
    const Expr all = fma(exponent, whole, low);
    const Expr twos = Halide::round(all);
    const Expr fraction = (fma(exponent, whole, Expr(0.0) - twos) + low) * Expr(std::numbers::ln2);
    Expr raised = one;
    for (int n = 13; n > 0; n--) raised = fma(raised, fraction * Expr(1.0 / n), one);
    const Expr half = cast<int>(twos) >> 1;
    const Expr infinity = Halide::Float(64).max();
    const Expr is_ordinary = base > Expr(0.0) && base < infinity;
    return select(exponent == Expr(0.0), one, !is_ordinary, base, all > limit, infinity, all < Expr(-1100.0), Expr(0.0),
                  raised * two_to(half) * two_to(cast<int>(twos) - half));
}

// Halide addresses shared memory from 0, but since compute capability 8.0 a block's first KiB is the system's. An
// extra KiB, and addresses a KiB further on, stay inside the kernel's own part whether that starts at 0 or after it.
class AdaptToCuda : public Displace {
    using Displace::visit;

    Stmt visit(const Allocate *op) override {
        (op->memory_type == Halide::MemoryType::GPUShared ? shared_ : registers_).insert(op->name);
        return IRMutator::visit(op);
    }

    Expr offset(const std::string &array, Halide::Type type) const override {
        return shared_.contains(array) ? Expr(static_cast<int>(unused_shared_bytes / type.bytes())) : Expr();
    }

    // Halide makes one instruction only of four 32-bit lanes, so other vectors become *words*: wide integers. This
    // says how many lanes each has.
    template <class Access>
    int word_lanes(const Access &op, Halide::Type type) const {
        const Ramp *ramp = op.index.template as<Ramp>();
        if (ramp == nullptr || !is_const_one(ramp->stride) || !is_const_one(op.predicate)) return 1;
        if (registers_.contains(op.name)) return 1;
        const int64_t aligned = std::gcd(op.alignment.modulus, op.alignment.remainder);
        return static_cast<int>(std::gcd(aligned, std::gcd(type.lanes(), widest_access_bytes / type.bytes())));
    }

    static Expr word_index(const Expr &index, int lanes, int word) {
        return simplify(index.as<Ramp>()->base / lanes + word);
    }

    Expr visit(const Load *original) override {
        Expr moved = Displace::visit(original);
        const Load *op = moved.as<Load>();
        const int lanes = word_lanes(*op, op->type);
        if (lanes == 1) return moved;
        std::vector<Expr> words(op->type.lanes() / lanes);
        for (int i = 0; i < std::ssize(words); i++) {
            words[i] = reinterpret(op->type.with_lanes(lanes),
                                   Load::make(Halide::UInt(lanes * op->type.bits()), op->name,
                                              word_index(op->index, lanes, i), {}, op->param, const_true(), {}));
        }
        return Shuffle::make_concat(words);
    }

    Stmt visit(const Store *original) override {
        Stmt moved = Displace::visit(original);
        const Store *op = moved.as<Store>();
        const Halide::Type type = op->value.type();
        const int lanes = word_lanes(*op, type);
        if (lanes == 1) return moved;
        const std::string value = unique_name('v');
        std::vector<Stmt> words(type.lanes() / lanes);
        for (int i = 0; i < std::ssize(words); i++) {
            const Expr part = Shuffle::make_slice(Variable::make(type, value), i * lanes, 1, lanes);
            words[i] = Store::make(op->name, reinterpret(Halide::UInt(lanes * type.bits()), part),
                                   word_index(op->index, lanes, i), op->param, const_true(), {});
        }
        return LetStmt::make(value, op->value, Block::make(words));
    }

    // If LLVM 21 sees that the values it compares are signed bytes of a vector, it extends them with zeros. This is the
    // instruction that it should use, which it cannot see through.
    Expr visit(const Cast *op) override {
        if (op->value.type() != Halide::Int(8) || op->type != Halide::Int(32)) return IRMutator::visit(op);
        constexpr int low_byte_then_its_sign = 0x8880;
        return call("llvm.nvvm.prmt",
                    {cast<int>(Halide::reinterpret<uint8_t>(mutate(op->value))), 0, low_byte_then_its_sign});
    }

    // Halide's square root flushes denormals.
    Expr visit(const Call *op) override {
        if (op->name == "sqrt_f32") return call("llvm.nvvm.sqrt.rn.f", {mutate(op->args[0])});
        if (op->name == "sqrt_f64") return call("llvm.nvvm.sqrt.rn.d", {mutate(op->args[0])});
        if (op->name != "pow_f64") return IRMutator::visit(op);
        return common_subexpression_elimination(power_in_f64(mutate(op->args[0]), mutate(op->args[1])));
    }

    std::set<std::string> shared_, registers_;
};

// Every OpenCL device can load and store halves, though few can compute with them.
constexpr const char *half_conversions = R"(
inline float from_half(ushort bits) { return vload_half(0, (const __private half *)&bits); }
inline ushort to_half(float value) { ushort bits; vstore_half_rte(value, 0, (__private half *)&bits); return bits; }
)";

class AdaptToOpenCl : public Displace {
public:
    explicit AdaptToOpenCl(const std::map<std::string, Expr> &offsets) : offsets_(offsets) {}

private:
    using Displace::visit;

    static bool is_half(const Expr &value) { return value.type() == Halide::Float(16); }

    Expr offset(const std::string &array, Halide::Type /*type*/) const override {
        const auto tensor = offsets_.find(array);
        return tensor == offsets_.end() ? Expr() : tensor->second;
    }

    // These four turn each half into its bits. Halide would also write a double as the nearest float.
    Expr visit(const FloatImm *op) override {
        if (is_half(op)) return Expr(Halide::float16_t(op->value).to_bits());
        return op->type.bits() == 64 ? Reinterpret::make(op->type, Expr(std::bit_cast<uint64_t>(op->value))) : op;
    }

    Expr visit(const Variable *op) override { return is_half(op) ? Variable::make(Halide::UInt(16), op->name) : op; }

    Expr visit(const Reinterpret *op) override {
        return is_half(op) || is_half(op->value) ? mutate(op->value) : IRMutator::visit(op);
    }

    Expr visit(const Cast *op) override {
        if (!is_half(op) && !is_half(op->value)) return IRMutator::visit(op);
        return Call::make(is_half(op) ? Halide::UInt(16) : op->type, is_half(op) ? "to_half" : "from_half",
                          {mutate(op->value)}, Call::PureExtern);
    }

    // OpenCL's max() is undefined for NaN and infinity, and its fmax() drops NaN.
    Expr visit(const Call *op) override {
        if (op->name != gpu_max) return IRMutator::visit(op);
        const std::string first = unique_name('a'), second = unique_name('b');
        const Expr a = Variable::make(op->type, first), b = Variable::make(op->type, second);
        return Let::make(first, mutate(op->args[0]),
                         Let::make(second, mutate(op->args[1]), select(strict_float(b < a) || is_nan(a), a, b)));
    }

    const std::map<std::string, Expr> &offsets_;
};

}  // namespace

Stmt adapt_to_cuda(const Stmt &code) {
    return AdaptToCuda().mutate(code);
}

Stmt adapt_to_opencl(const Stmt &code, const std::map<std::string, Expr> &offsets) {
    return AdaptToOpenCl(offsets).mutate(code);
}

std::string finish_ptx(std::string text, int block_threads) {
    // The driver must not give a large block more registers than it can launch with. Told only the block's size, it
    // would also spill in order to fit more blocks.
    if (block_threads > small_block_threads) {
        text.insert(text.find("\n{", text.find(".entry")),
                    concat("\n.maxntid ", block_threads, "\n.minnctapersm ", max_block_threads / block_threads));
    }
    text = replace_all(text, "cvt.rmi.ftz.", "cvt.rmi.");  // Halide's floor() flushes denormals.
    return replace_all(text, "atom.global.add.", "atom.global.max.");
}

// The runtime takes the request for doubles as the sign that a kernel needs them.
std::string finish_opencl(std::string text) {
    const auto has = [&](const char *word) { return text.find(word) != std::string::npos; };
    if (!has("double ")) text = replace_all(text, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n", "");
    if (has("_half(")) text.insert(text.find("__kernel"), half_conversions);
    return replace_all(text, "atomic_add(", "atomic_max(");
}

}  // namespace pooltune::internal::gpu
