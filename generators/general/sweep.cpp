// Pooling of whole rows, where the number of taps and the stride along the width are constants. See sweep_list.h.
//
// With lanes along a row, a step reads and writes whole vectors, even past the row's ends. Masks discard what it
// should not have read, and the next row overwrites what it should not have written.
#include "generators/general/generators.h"
#include "generators/reducer.h"
#include "generators/x86.h"

namespace pooltune::internal::general {
namespace {

using namespace Halide;

constexpr int prefetch_bytes = 4096;

class Sweep : public Generator<Sweep> {
public:
    SweepVariant variant;

    // A tensor's two coordinates are added. Keeping apart the one that the innermost loop moves saves it arithmetic.
    Input<Buffer<float, 2>> source{"source"};
    Input<Buffer<uint8_t, 2>> positions{"positions"};
    Input<Buffer<int32_t, 1>> kinds{"kinds"};      // Where each step's entry in `columns` starts.
    Input<Buffer<int32_t, 2>> columns{"columns"};  // [entry, field, lane]
    Input<Buffer<int32_t, 1>> lines{"lines"};      // SweptLines.
    Input<Buffer<int32_t, 1>> lists{"lists"};      // SweptRows.
    // runtime/general/code.h describes these.
    Input<int32_t> height{"height"}, items{"items"}, item_pitch{"item_pitch"}, row_pitch{"row_pitch"};
    Input<int32_t> steps{"steps"}, any_channels{"any_channels"};
    Input<float> lowest{"lowest"};  // -inf, which the plain reducers need hidden.
    Output<Func> result{"result", 2};

    void configure() {
        result.set_type(is(Routine::Argmax) ? std::vector{Float(32), UInt(8)} : std::vector{Float(32)});
    }

    void generate() {
        width_ = std::min(variant.lanes, natural_vector_size<float>());
        const Expr list = bounded(line(offsetof(SweptLine, list)), max_listed_rows * words(sizeof(SweptRow)));
        listed_(field_, row_, y_) = lists(list + row_ * words(sizeof(SweptRow)) + field_);
        column_(field_, step_) = columns(field_, bounded(kinds(step_), max_column_words));
        if (variant.shift() > 1) {
            const Expr shift = vector_ / variant.stride * variant.stride + vector_ % variant.stride * width_;
            dense_(lane_, vector_, row_, step_, y_, item_) = source(moving(0) + shift + lane_, fixed(row_, 0));
        }
        std::vector<Expr> values;
        if (is(Routine::Argmax)) {
            values = argmax().tuple().as_vector();
        } else {
            for (int phase = 0; phase < variant.phases(); phase++)
                values.push_back(is(Routine::Route) ? route(phase) : pool(phase));
        }
        values[0] = prefetching(values[0]);
        pooled_(lane_, vector_, block_, step_, y_, item_) = Tuple(values);
        write();
    }

    void schedule() {
        Func out = result;
        std::vector<OutputImageParam> buffers = out.output_buffers();
        if (buffers.size() > 1) buffers.back().dim(1).set_stride(1);
        buffers.resize(1);
        for (const ImageParam &input : std::vector<ImageParam>{source, positions, kinds, columns, lines, lists})
            buffers.push_back(input);
        for (OutputImageParam &buffer : buffers) {
            start_at_zero(buffer);
            if (buffer.dimensions() > 1) buffer.dim(1).set_stride(1);
        }
        out.update().allow_race_conditions().vectorize(loops_[0]).unroll(loops_[1]).unroll(loops_[2]);
        out.update().never_partition_all();
        for (Func stage : {dense_, pooled_}) {
            if (!stage.defined()) continue;
            stage.compute_at(out, loops_[3]).store_in(MemoryType::Register);
            stage.bound(lane_, 0, width_).vectorize(lane_).unroll(vector_);
        }
        if (dense_.defined()) dense_.unroll(row_);
        // LLVM would not lift these loads out of the branches on rows.
        if (variant.across_channels)
            listed_.compute_at(out, loops_[5]).store_in(MemoryType::Register).unroll(field_).unroll(row_);
        if (variant.table_lanes() == 1)
            column_.compute_at(out, loops_[4]).store_in(MemoryType::Register).unroll(field_);
    }

private:
    bool is(Routine routine) const { return variant.routine == routine; }

    Reducer reducer() const {
        const Reducer exact = is(Routine::Max) ? Reducer::Max : is(Routine::Argmax) ? Reducer::Argmax : Reducer::Sum;
        return variant.plain ? without_nan(exact) : exact;
    }

    // Halide wants to know that whatever leads to an index is bounded.
    static Expr bounded(const Expr &value, const Expr &limit) { return unsafe_promise_clamped(value, 0, limit); }

    Expr line(size_t field) { return lines(y_ * words(sizeof(SweptLine)) + words(field)); }

    Expr listed(size_t field, const Expr &row) { return listed_(words(field), row, y_); }

    Expr column(int field, const Expr &lane) {
        if (variant.table_lanes() == 1) return column_(field, step_);
        return columns(field * variant.table_lanes() + lane, bounded(kinds(step_), max_column_words));
    }
    Expr link(int phase, int read) { return column(variant.link_field(phase, read), lane_); }
    Expr note(int read) { return column(variant.note_field(read), lane_); }

    Expr channels() { return variant.loops_over_channels() ? Expr(any_channels) : Expr(variant.lanes); }

    // The last block of channels overlaps the one before.
    Expr first_channel(const Expr &block) { return min(block * variant.lanes, channels() - variant.lanes); }

    // The two coordinates of what the first lane of a step reads.
    Expr moving(int read) {
        return variant.across_channels ? first_channel(block_) : step_ * variant.lanes * variant.shift() + read;
    }
    Expr fixed(const Expr &row, int read) {
        const Expr cell = variant.across_channels ? step_ * channels() + column(variant.source_field(read), 0) : 0;
        return item_ * item_pitch +
               bounded(line(offsetof(SweptLine, source)) + listed(offsetof(SweptRow, offset), row) + cell, item_pitch);
    }

    // A constant for each lane. LLVM makes shuffles of such indices into registers.
    Expr by_lane(const Expr &lane, const std::function<int(int)> &value) const {
        Expr chosen = value(0);
        for (int i = 1; i < width_; i++) chosen = select(opaque(lane) == i, value(i), chosen);
        return chosen;
    }

    Expr load(int row, int read) {
        if (!dense_.defined()) return source(moving(read) + vector_ * width_ + lane_, fixed(row, read));
        const int stride = variant.stride;
        const auto element = [&](int lane) { return variant.period_in(lane) * stride + read % stride; };
        return dense_(by_lane(lane_, [&](int lane) { return element(lane) % width_; }),
                      by_lane(lane_, [&](int lane) { return element(lane) / width_ + read / stride * stride; }), row,
                      step_, y_, item_);
    }

    static Expr keep_bits(const Expr &value, const Expr &mask) {
        return reinterpret<float>(reinterpret<int32_t>(value) & mask);
    }

    // What overlaps the last row's windows is in cache already.
    Expr prefetching(Expr value) {
        const int fresh_rows = variant.is_backward() ? 1 : std::max(variant.rows + variant.stride - variant.reads, 1);
        for (int row = variant.rows - fresh_rows; row < variant.rows; row++) {
            for (int done = 0; done < variant.lanes * variant.shift(); done += line_bytes / int{sizeof(float)}) {
                const Expr index = cast<int64_t>(moving(0)) + fixed(row, 0) + done;
                value = with_prefetch(value, ImageParam(source), index, prefetch_bytes, vector_ == 0);
            }
        }
        return value;
    }

    Expr masked(const Expr &value, int phase, int read) {
        if (!variant.has_masks()) return value;
        return reducer() == Reducer::Sum ? keep_bits(value, link(phase, read))
                                         : select(link(phase, read) < 0, value, lowest);
    }

    // A branch on each row's mask, which LLVM takes out of the loop over steps. The first row is always added.
    Expr sum_rows(const std::function<Expr(int)> &term) {
        using Halide::Internal::Call;
        Expr sum = term(0);
        for (int row = 1; row < variant.rows; row++) {
            sum = Call::make(Float(32), Call::if_then_else,
                             {listed(offsetof(SweptRow, mask), row) != 0, sum + term(row), sum}, Call::PureIntrinsic);
        }
        return sum;
    }

    Partial join_reads(int phase, const std::function<Partial(int)> &part) const {
        std::vector<Partial> parts;
        for (int read = 0; read < variant.reads; read++) {
            if (variant.may_link(phase, read)) parts.push_back(part(read));
        }
        return join(reducer(), parts);
    }

    Partial join_rows(const std::function<Partial(int)> &part) const {
        std::vector<Partial> parts;
        parts.reserve(variant.rows);
        for (int row = 0; row < variant.rows; row++) parts.push_back(part(row));
        return join(reducer(), parts);
    }

    Partial argmax() {
        return join_rows([&](int row) {
            const auto tap = [&](int read) { return Partial(masked(load(row, read), 0, read), note(read)); };
            return join_reads(0, tap).moved(listed(offsetof(SweptRow, position), row));
        });
    }

    Expr route(int phase) {
        return sum_rows([&](int row) {
            return join_reads(
                       phase,
                       [&](int read) {
                           const Expr saved =
                               cast<int32_t>(positions(moving(read) + vector_ * width_ + lane_, fixed(row, read)));
                           const Expr position = listed(offsetof(SweptRow, position), row);
                           // With a loop over channels, the sum stays out of the innermost loop.
                           const Expr won = variant.loops_over_channels() ? saved == link(phase, read) + position
                                                                          : saved - position == link(phase, read);
                           return select(won, load(row, read), 0.0f);
                       })
                .value;
        });
    }

    // Where taps may join in any order, columns go first, so that each needs its mask only once.
    Expr pool(int phase) {
        const auto row_weight = [&](int row) { return reinterpret<float>(listed(offsetof(SweptRow, weight), row)); };
        const auto column_weight = [&](int read) { return reinterpret<float>(note(read)); };
        const auto join_column = [&](int read) {
            if (is(Routine::Max)) return join_rows([&](int row) { return load(row, read); }).value;
            if (is(Routine::Sum)) return sum_rows([&](int row) { return load(row, read); });
            return sum_rows([&](int row) { return load(row, read) * row_weight(row); }) * column_weight(read);
        };
        const Expr total = join_reads(phase, [&](int read) { return masked(join_column(read), phase, read); }).value;
        if (is(Routine::Share)) return keep_bits(total, listed(offsetof(SweptRow, mask), 0));
        return is(Routine::Sum) ? total * (column_weight(0) * row_weight(0)) : total;
    }

    void write() {
        const int phases = variant.phases();
        loops_ = RDom({{0, width_},
                       {0, variant.lanes / width_},
                       {0, phases},
                       {0, variant.loops_over_channels() ? (channels() + variant.lanes - 1) / variant.lanes : 1},
                       {0, steps},
                       {0, height},
                       {0, items}},
                      "loops");
        const Expr lane = loops_[0], vector = loops_[1], part = loops_[2], block = loops_[3], step = loops_[4];
        Expr start = (loops_[6] * height + loops_[5]) * row_pitch;
        Expr first;
        Expr from = lane;
        Expr phase = phases - 1 - part;
        if (variant.across_channels) {
            // A phase past the row's end lands on the last cell, which an earlier phase then overwrites.
            start += min((step * phases + phase) * channels(), row_pitch - channels());
            first = first_channel(block);
        } else {
            first = (step * phases + part) * variant.lanes;
            if (phases > 1) {
                const Expr element = opaque(lane + part * width_);
                from = clamp(element / phases, 0, width_ - 1);
                phase = element % phases;
            } else if (variant.is_woven()) {
                std::vector<int> lanes(width_);
                for (int i = 0; i < width_; i++) lanes[variant.period_in(i)] = i;
                from = by_lane(lane, [&](int i) { return lanes[i]; });
            }
        }
        const FuncRef pooled = pooled_(from, vector, block, step, loops_[5], loops_[6]);
        Partial total = pooled.size() == 1 ? Expr(pooled) : Expr(pooled[0]);
        for (int i = 1; i < phases; i++) total.value = select(phase == i, pooled[i], total.value);
        if (is(Routine::Argmax)) total.position = narrow_position(pooled[1], UInt(8), has_mask_registers(*this));

        Func out = result;
        out(lane_, y_) = Partial(undef<float>(), is(Routine::Argmax) ? undef<uint8_t>() : Expr()).tuple();
        total.value = with_prefetch(total.value, out.output_buffers()[0], cast<int64_t>(first) + start, prefetch_bytes,
                                    starts_line(variant.across_channels ? vector : part, width_, Float(32)));
        out(first + vector * width_ + lane, start) = total.tuple();
    }

    Var lane_{"lane"}, vector_{"vector"}, block_{"block"}, step_{"step"}, y_{"y"}, item_{"item"}, row_{"row"};
    Var field_{"field"};
    int width_ = 0;  // Of a vector.
    RDom loops_;
    Func listed_{"listed"}, column_{"column"}, dense_{"dense"}, pooled_{"pooled"};
};

}  // namespace

AnyGenerator make_sweep(const GeneratorContext &context, const SweepVariant &variant) {
    // Along rows, 64-bit offsets measured faster.
    auto generator = (variant.across_channels ? with_short_offsets(context) : context).create<Sweep>();
    generator->variant = variant;
    return generator;
}

}  // namespace pooltune::internal::general
