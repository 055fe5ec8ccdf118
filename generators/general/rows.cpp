// Kernels that are vectorised along contiguous rows: global pooling, and work on single elements.
#include "generators/element.h"
#include "generators/general/arithmetic.h"
#include "generators/general/generators.h"
#include "generators/x86.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

// A call has `items` rows of `length`, which span fewer than 2^31 elements in all. They follow each other, but for
// those of a ColumnReduction, which are `pitch` apart.
template <class Derived>
class RowGenerator : public Generator<Derived> {
public:
    Variant variant;

    GeneratorInput<Buffer<void, 1>> source{"source"}, extras{"extras"}, own{"own"};
    GeneratorInput<int32_t> length{"length"}, items{"items"}, pitch{"pitch"};
    GeneratorInput<double> weight{"weight"}, number{"number"};
    GeneratorOutput<Func> result{"result", 1};

    void configure() {
        arithmetic_ = {variant, has_mask_registers(*this), {}};
        source.set_type(stored_type(variant.from));
        extras.set_type(arithmetic_.extra_type());
        own.set_type(stored_type(variant.from));
        result.set_type(arithmetic_.result_types());
    }

protected:
    void begin(int most_lanes) {
        arithmetic_.number = number;
        width_ = std::min(most_lanes, register_lanes(variant, this->template natural_vector_size<float>()));
    }

    void constrain_buffers() {
        for (const ImageParam &input : std::vector<ImageParam>{source, extras, own}) start_at_zero(input);
        start_at_zero(Func(result).output_buffers()[0]);
    }

    Expr prefetching(const Expr &value, const OutputImageParam &tensor, const Expr &start, const Expr &vector) const {
        return with_prefetch(value, tensor, start + vector * width_, stream_bytes,
                             starts_line(vector, width_, tensor.type()));
    }

    Arithmetic arithmetic_;
    int width_ = 0;  // Of a vector.
};

// One result for each row.
class RowReduction : public RowGenerator<RowReduction> {
public:
    void generate() {
        begin(row_lanes);
        const Reducer reducer = arithmetic_.reducer();
        const Expr blocks = (length - 1) / row_lanes;
        Func partial("partial");
        const auto define = [&](Partial total, const Expr &first) {
            total.value = prefetching(total.value, ImageParam(source), item_ * length + first, vector_);
            partial(lane_, vector_, item_) = total.tuple();
        };
        define(read(0), 0);
        block_ = RDom(1, blocks - 1, "block");
        define(join(reducer, {partial(lane_, vector_, item_), read(block_ * row_lanes)}), block_ * row_lanes);
        // The last block ends with the row, so it overlaps the one before.
        Partial last = read(length - row_lanes);
        if (!is_idempotent(reducer)) {
            const Expr is_new = length - row_lanes + vector_ * width_ + lane_ >= max(blocks, 1) * row_lanes;
            last.value = select(is_new, last.value, identity(reducer, last.value.type()));
        }
        define(join(reducer, {partial(lane_, vector_, item_), last}), length - row_lanes);

        levels_ = {partial};
        for (int half = row_lanes / 2; half >= 1; half /= 2) {
            Func wider = levels_.back();
            const Partial other =
                half < width_ ? wider(lane_ + half, vector_, item_) : wider(lane_, vector_ + half / width_, item_);
            levels_.emplace_back("folded_" + std::to_string(half))(lane_, vector_, item_) =
                join_unordered(reducer, wider(lane_, vector_, item_), other).tuple();
        }
        result(item_) = arithmetic_.finish(levels_.back()(0, 0, item_), length, weight).tuple();
    }

    void schedule() {
        Func out = result;
        constrain_buffers();
        for (Func &level : levels_) {
            level.compute_at(out, item_).store_in(MemoryType::Register).vectorize(lane_).unroll(vector_);
        }
        levels_[0].update(0).reorder(lane_, vector_, block_);
        for (const int update : {0, 1}) levels_[0].update(update).vectorize(lane_).unroll(vector_);
    }

private:
    Partial read(const Expr &first) {
        const Expr cell = first + vector_ * width_ + lane_;
        return arithmetic_.term({source(item_ * length + cell), {}, own(item_), cell, {}});
    }

    Var lane_{"lane"}, vector_{"vector"}, item_{"item"};
    RDom block_;
    std::vector<Func> levels_;
};

// One result for each column. It reads a few whole rows at a time, which prefetchers can follow, and keeps the totals
// in cache. Passes that only join partial results would leave memory idle.
class ColumnReduction : public RowGenerator<ColumnReduction> {
public:
    void generate() {
        constexpr int together = 4;
        begin(column_lanes);
        const Reducer reducer = arithmetic_.reducer();
        total_(lane_, vector_, block_) = read(0).tuple();
        groups_ = RDom(0, (items - 1) / together, "group");
        std::vector<Partial> rows;
        rows.reserve(together);
        for (int row = 1; row <= together; row++) rows.push_back(read(groups_ * together + row));
        total_(lane_, vector_, block_) = join(reducer, {total_(lane_, vector_, block_), join(reducer, rows)}).tuple();
        rest_ = RDom(items - (items - 1) % together, (items - 1) % together, "rest");
        total_(lane_, vector_, block_) = join(reducer, {total_(lane_, vector_, block_), read(rest_)}).tuple();

        loops_ = RDom(0, width_, 0, column_lanes / width_, 0, (length - 1) / column_lanes + 1, "loops");
        const Partial total = arithmetic_.finish(total_(loops_.x, loops_.y, loops_.z), items, weight);
        Func out = result;
        out(lane_) =
            Partial(undef(total.value.type()), total.position.defined() ? undef(total.position.type()) : Expr())
                .tuple();
        out(column(loops_.x, loops_.y, loops_.z)) = total.tuple();
    }

    void schedule() {
        constrain_buffers();
        Func(result).update().allow_race_conditions().vectorize(loops_.x).unroll(loops_.y).never_partition_all();
        total_.compute_root().store_in(MemoryType::Stack).bound_storage(block_, max_column_lanes / column_lanes);
        total_.update(0).reorder(lane_, vector_, block_, groups_);
        total_.update(1).reorder(lane_, vector_, block_, rest_);
        for (Halide::Stage stage : {Halide::Stage(total_), total_.update(0), total_.update(1)})
            stage.vectorize(lane_).unroll(vector_).never_partition_all();
    }

private:
    // The last block overlaps the one before.
    Expr column(const Expr &lane, const Expr &vector, const Expr &block) {
        return min(block * column_lanes, length - column_lanes) + vector * width_ + lane;
    }

    Partial read(const Expr &row) {
        const Expr at = column(lane_, vector_, block_);
        return arithmetic_.term({source(row * pitch + at), {}, own(at), row, {}});
    }

    Var lane_{"lane"}, vector_{"vector"}, block_{"block"};
    RDom groups_, rest_, loops_;
    Func total_{"total"};
};

// Rows of results that have one term each. With Walk::Row, all of a row's have the same source, and with Walk::Column,
// all of a column's.
class Pointwise : public RowGenerator<Pointwise> {
public:
    int lanes = 0;

    void generate() {
        begin(lanes);
        const bool flat = variant.walk == Walk::Flat;
        loops_ = RDom(0, width_, 0, lanes / width_, 0, (length - 1) / lanes + 1, 0, flat ? Expr(1) : items, "loops");
        // The last block overlaps the one before.
        const Expr block = min(loops_.z * lanes, length - lanes);
        const Expr start = loops_.w * length + block;
        const Expr cell = start + loops_.y * width_ + loops_.x;
        const Expr from = variant.walk == Walk::Row ? Expr(loops_.w) : block + loops_.y * width_ + loops_.x;
        const Partial term = arithmetic_.term({source(from), extras(from), own(cell), {}, weight});
        Expr value = arithmetic_.finish(term, 1, weight).value;

        Func out = result;
        out(Var("cell")) = undef(value.type());
        if (lanes > 1) {
            value = prefetching(value, out.output_buffer(), start, loops_.y);
            if (flat) value = prefetching(value, ImageParam(source), start, loops_.y);
            if (reads_own(variant.routine)) value = prefetching(value, ImageParam(own), start, loops_.y);
        }
        out(cell) = value;
    }

    void schedule() {
        constrain_buffers();
        Func(result).update().allow_race_conditions().vectorize(loops_.x).unroll(loops_.y).never_partition_all();
    }

private:
    RDom loops_;
};

}  // namespace

AnyGenerator make_row_reduction(const GeneratorContext &context, Variant variant) {
    auto generator = with_short_offsets(context).create<RowReduction>();
    generator->variant = variant;
    return generator;
}

AnyGenerator make_column_reduction(const GeneratorContext &context, Variant variant) {
    auto generator = with_short_offsets(context).create<ColumnReduction>();
    generator->variant = variant;
    return generator;
}

AnyGenerator make_pointwise(const GeneratorContext &context, Variant variant, Shape shape) {
    auto generator = with_short_offsets(context).create<Pointwise>();
    generator->variant = variant;
    generator->lanes = shape.lanes;
    return generator;
}

}  // namespace pooltune::internal::general
