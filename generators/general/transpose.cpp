// Transposition in square blocks, which is how planes become lanes. Both extents must be at least a block's side.
// Halide 21 makes poor code of a plain 16 x 16 transposition, so the rounds of shuffles are written out.
#include "generators/general/generators.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

class Transpose : public Generator<Transpose> {
public:
    Variant variant;

    Input<Buffer<void, 2>> source{"source"};
    Output<Buffer<void, 2>> result{"result"};

    void configure() {
        source.set_type(type());
        result.set_type(type());
    }

    void generate() {
        const int side = std::min(variant.step, natural_vector_size(type()));
        const Expr width = source.dim(0).extent();
        const Expr height = source.dim(1).extent();
        // The inner loop follows the rows of whichever side has them further apart, which prefetchers need.
        const Expr along_source = source.dim(1).stride() > result.dim(1).stride();
        const Expr streamed = select(along_source, width, height);
        const Expr crossed = select(along_source, height, width);
        const auto corner = [&](const Expr &inner, const Expr &outer) {
            const Expr along = min(inner * side, streamed - side);
            const Expr across = min(outer * side, crossed - side);
            return std::pair{select(along_source, along, across), select(along_source, across, along)};
        };

        const auto [left, top] = corner(inner_, outer_);
        rounds_ = {Func("loaded")};
        rounds_[0](x_, y_, inner_, outer_) = source(left + x_, top + y_);
        // Hidden from Halide, which splits a vector wherever it sees a ramp divided by a small number.
        const Expr x = cast<int>(cast<float>(x_) + 0.5f);
        // Interleaving is cheap only within 16 bytes. Whole groups of that size then trade places.
        const int group = std::min(side, 16 / variant.bytes);
        for (int done = 1; done < group; done *= 2) {
            const auto interleaved = [&](const Expr &own, const Expr &other) {
                return own / group * group + own % group / 2 + other % 2 * (group / 2);
            };
            add_round(interleaved(x, y_), interleaved(y_, x), side);
        }
        for (int bit = group; bit < side; bit *= 2) {
            const auto traded = [&](const Expr &own, const Expr &other) {
                return own + (other / bit % 2 - own / bit % 2) * bit;
            };
            add_round(traded(x, y_), traded(y_, x), side);
        }

        at_ = RDom(0, side, 0, side, 0, (streamed + side - 1) / side, 0, (crossed + side - 1) / side, "at");
        const auto [row, column] = corner(at_.z, at_.w);
        result(x_, y_) = undef(type());
        result(column + at_.x, row + at_.y) = rounds_.back()(at_.x, at_.y, at_.z, at_.w);
    }

    void schedule() {
        source.dim(0).set_min(0).dim(1).set_min(0);
        result.dim(0).set_min(0).dim(1).set_min(0);
        Func out = result;
        out.update().allow_race_conditions().vectorize(at_.x).unroll(at_.y);
        for (Func &round : rounds_)
            round.compute_at(out, at_.z).store_in(MemoryType::Register).vectorize(x_).unroll(y_);
    }

private:
    Type type() const { return UInt(8 * variant.bytes); }

    // Every index is a constant once unrolled, so LLVM turns these reads into shuffles.
    void add_round(const Expr &x, const Expr &y, int side) {
        Func round("round_" + std::to_string(rounds_.size()));
        round(x_, y_, inner_, outer_) = rounds_.back()(clamp(x, 0, side - 1), clamp(y, 0, side - 1), inner_, outer_);
        rounds_.back().bound(x_, 0, side).bound(y_, 0, side);
        rounds_.push_back(round);
    }

    Var x_{"x"}, y_{"y"}, inner_{"inner"}, outer_{"outer"};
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
