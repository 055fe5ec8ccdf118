// Transposition in square blocks, which is how planes become lanes.
//
// Both buffers are [x, y, along, across]: a block's own rows, and then the two directions in which blocks are laid.
// Their strides say which direction is which, and their extents must be at least a block's side.
#include "generators/general/generators.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

class Transpose : public Generator<Transpose> {
public:
    Variant variant;

    Input<Buffer<void, 4>> source{"source"};
    Output<Buffer<void, 4>> result{"result"};

    void configure() {
        source.set_type(type());
        result.set_type(type());
    }

    // Halide 21 makes poor code of a plain transposition of this size, so the rounds of shuffles are written out.
    void generate() {
        const int side = std::min(variant.step, natural_vector_size(type()));
        const auto blocks = [&](int d) { return (source.dim(d).extent() + side - 1) / side; };
        const auto corner = [&](int d, const Expr &block) { return min(block * side, source.dim(d).extent() - side); };

        rounds_ = {Func("loaded")};
        rounds_[0](x_, y_, along_, across_) = source(x_, y_, corner(2, along_), corner(3, across_));
        // Hidden from Halide, which splits a vector wherever it sees a ramp divided by a small number.
        const Expr x = cast<int>(cast<float>(x_) + 0.5f);
        // Interleaving is cheap only within 16 bytes. Whole groups of that size then trade places.
        const int group = std::min(side, 16 / variant.bytes);
        for (int bit = 1; bit < side; bit *= 2) {
            const auto index = [&](const Expr &own, const Expr &other) {
                return clamp(bit < group ? own / group * group + own % group / 2 + other % 2 * (group / 2)
                                         : own + (other / bit % 2 - own / bit % 2) * bit,
                             0, side - 1);
            };
            // Every index is a constant once unrolled, so LLVM makes one shuffle of each row. It would then merge
            // rounds into far more of them, but for an XOR with a minimum that it does not know to be 0.
            Expr value = rounds_.back()(index(x, y_), index(y_, x), along_, across_);
            if (bit * 2 < side) value = value ^ cast(type(), x_ * source.dim(0).min());
            rounds_.emplace_back("round_" + std::to_string(rounds_.size()))(x_, y_, along_, across_) = value;
        }
        for (Func &round : rounds_) round.bound(x_, 0, side).bound(y_, 0, side);

        at_ = RDom(0, side, 0, side, 0, blocks(2), 0, blocks(3), "at");
        result(x_, y_, along_, across_) = undef(type());
        result(at_.x, at_.y, corner(2, at_.z), corner(3, at_.w)) = rounds_.back()(at_.x, at_.y, at_.z, at_.w);
    }

    void schedule() {
        Func out = result;
        start_at_zero(out.output_buffer());
        for (int d = 1; d < 4; d++) source.dim(d).set_min(0);
        out.update().allow_race_conditions().vectorize(at_.x).unroll(at_.y);
        for (Func &round : rounds_) {
            round.compute_at(out, at_.z).store_in(MemoryType::Register).vectorize(x_).unroll(y_);
        }
    }

private:
    Type type() const { return UInt(8 * variant.bytes); }

    Var x_{"x"}, y_{"y"}, along_{"along"}, across_{"across"};
    RDom at_;
    std::vector<Func> rounds_;
};

}  // namespace

AnyGenerator make_transpose(const GeneratorContext &context, Variant variant) {
    auto generator = context.create<Transpose>();
    generator->variant = variant;
    return generator;
}

}  // namespace pooltune::internal::general
