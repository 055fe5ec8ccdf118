// Global pooling as a tree. An item is read once, a few rows at a time, and no sum has many terms.
//
// A row is one cell, with lanes along `inner`. If that is narrow, a row is several cells, which are joined at the end.
// Branches are gathers, and so are leaves that have no kernel along columns.
#include <cstring>

#include "problem/text.h"
#include "runtime/general/axis.h"
#include "runtime/general/code.h"
#include "runtime/general/forms.h"
#include "runtime/general/tiling.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr int64_t fan_in = 16;
constexpr int64_t vector_lanes = 16;
constexpr int64_t wanted_units = 8;
constexpr int wide_position = 4;  // Bytes of a position until the end.

template <class Position>
void narrow_positions(const Block &from, const Block &to) {
    const auto *wide = reinterpret_cast<const uint32_t *>(from.extras);
    std::transform(wide, wide + from.extent[lane_dimension], reinterpret_cast<Position *>(to.extras),
                   [](uint32_t position) { return static_cast<Position>(position); });
}

// Leaves read the tensor's type. The rest work in that of partial results, which `ending` converts if they differ.
struct Codes {
    Code leaves, branches;
    std::optional<Code> ending;
};

class TreeReduction final : public Kernel {
public:
    TreeReduction(const Work &work, const View &view, const Codes &codes)
        : operands_(work),
          format_{element_bytes(work.partial_type()), work.position_bytes() > 0 ? wide_position : 0},
          leaves_(codes.leaves),
          branches_(codes.branches),
          ending_(codes.ending),
          weight_(Weights::of(view, 0).at(0)),
          row_cells_(view.inner >= vector_lanes ? 1
                     : view.inner == 1          ? 4 * vector_lanes
                                                : vector_lanes),
          rows_(view.taps() / row_cells_),
          leaf_rows_(has_columns() ? max_column_cells : fan_in),
          most_lanes_(std::min({view.inner, lanes_in_scratch(), has_columns() ? max_column_lanes : view.inner})),
          tiling_(box_of(operands_.results()), {unit_lanes(view), 1, 1, 1, 1}, {2 * vector_lanes, 1, 1, 1, 1}) {}

    int64_t units() const override { return tiling_.count(); }
    size_t scratch_bytes() const override { return (levels() + 1) * level_bytes(); }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        const NanWatch watch;
        for (int64_t unit = units.begin; unit < units.end;) {
            Box box = tiling_[unit++];
            // Wide rows stream best, and no lane's result depends on how many others there are.
            Range &lanes = box[lane_dimension];
            while (unit < units.end && lanes.end < operands_.results()[lane_dimension] &&
                   tiling_[unit][lane_dimension].end - lanes.begin <= most_lanes_) {
                lanes.end = tiling_[unit++][lane_dimension].end;
            }
            const Block result = operands_.result(tensors).cropped(box);
            box[1] = {0, operands_.sources()[1]};
            const Block total = reduce_item(operands_.source(tensors).cropped(box), result.extras, scratch);
            if (ending_) {
                ending_->along_rows(total, lanes.size(), 1, weight_, result);
            } else {
                std::memcpy(result.values, total.values, lanes.size() * format_.value_bytes);
            }
            if (operands_.reads_own()) continue;
            if (result.format.extra_bytes == 1) narrow_positions<uint8_t>(total, result);
            if (result.format.extra_bytes == 2) narrow_positions<uint16_t>(total, result);
            if (result.format.extra_bytes == 4) narrow_positions<uint32_t>(total, result);
        }
    }

    std::string describe() const override {
        return concat("tree of ", has_columns() ? "columns" : "gathers", " over ",
                      tiling_.tile()[lane_dimension] * row_cells_, " lanes");
    }

private:
    bool has_columns() const { return leaves_.variant().walk == Walk::Column; }

    // The ending divides a sum of integers.
    double root_weight() const { return is_integer(leaves_.variant().from) ? 1 : weight_; }

    // Of partial results between the rows and the root.
    int64_t levels() const {
        int64_t levels = 0;
        for (int64_t span = leaf_rows_; span < rows_; span *= fan_in) levels++;
        return levels;
    }

    int64_t level_bytes() const { return Block::scratch_bytes(fan_in * most_lanes_ * row_cells_, format_); }

    int64_t lanes_in_scratch() const {
        const int64_t lane_bytes = (levels() + 1) * fan_in * (format_.value_bytes + format_.extra_bytes);
        return int64_t{max_scratch_bytes} / lane_bytes / vector_lanes * vector_lanes;
    }

    // Items are split only to fit scratch or to give threads something each.
    int64_t unit_lanes(const View &view) const {
        const int64_t for_threads = std::min(ceil_div(wanted_units, view.outer), ceil_div(view.inner, 128));
        return round_up(ceil_div(view.inner, std::max(ceil_div(view.inner, most_lanes_), for_threads)), vector_lanes);
    }

    // Joins each `group` rows of `source` into a row of `result`. Row i of a group is at `position + i * spacing`.
    void join_rows(const Code &code, const Block &source, int64_t group, int64_t position, int64_t spacing,
                   double weight, const Block &result) const {
        const int64_t pitch = source.stride[1];
        for (int64_t i = 0; i < result.extent[1];) {
            Block rows = source.moved(i * group * pitch);
            rows.stride[1] = group * pitch;
            const int64_t left = source.extent[1] - i * group;
            const int64_t groups = rows.stride[1] <= max_extent ? std::max<int64_t>(left / group, 1) : 1;
            const int64_t count = std::min(group, left);
            const Taps taps{count, 1, pitch, position, spacing};
            code.gather(rows, {{taps}, weight}, result.cropped(1, {i, i + groups}));
            i += groups;
        }
    }

    // Joins each leaf_rows_ rows into a row of `result`. The caller adds the position of each one's first.
    void join_leaves(const Block &rows, double weight, const Block &result) const {
        if (!has_columns())
            return join_rows(leaves_, rows, std::min(leaf_rows_, rows.extent[1]), 0, row_cells_, weight, result);
        for (int64_t i = 0; i < result.extent[1]; i++) {
            const Block some = rows.cropped(1, {i * leaf_rows_, std::min((i + 1) * leaf_rows_, rows.extent[1])});
            leaves_.along_rows(some, some.extent[lane_dimension], some.extent[1], weight,
                               result.cropped(1, {i, i + 1}));
        }
    }

    void reduce(const Block &rows, double weight, const Block &result, std::byte *scratch) const {
        const int64_t count = rows.extent[1];
        if (count <= leaf_rows_) return join_leaves(rows, weight, result);
        int64_t span = leaf_rows_;
        while (span * fan_in < count) span *= fan_in;
        Block partials =
            Block::in_scratch(scratch, format_, {rows.extent[lane_dimension], ceil_div(count, span), 1, 1, 1});
        if (operands_.reads_own()) partials.extras = result.extras;
        if (span == leaf_rows_) {
            join_leaves(rows, 1, partials);
        } else {
            for (int64_t i = 0; i < partials.extent[1]; i++) {
                reduce(rows.cropped(1, {i * span, std::min((i + 1) * span, count)}), 1, partials.cropped(1, {i, i + 1}),
                       scratch + level_bytes());
            }
        }
        join_rows(branches_, partials, partials.extent[1], 0, span * row_cells_, weight, result);
    }

    // The root level holds the total, the cells of the joined rows, those after the last whole row, and their groups.
    Block reduce_item(const Block &item, std::byte *y, std::byte *scratch) const {
        const int64_t lanes = item.extent[lane_dimension];
        const int64_t left_over = item.extent[1] - rows_ * row_cells_;
        const int64_t count = row_cells_ + left_over;
        const Block root = Block::in_scratch(scratch, format_, {lanes, 1 + count + ceil_div(count, fan_in), 1, 1, 1});
        Block total = root.cropped(1, {0, 1});
        if (operands_.reads_own()) total.extras = y;  // They have no bytes, so all rows share them.
        if (row_cells_ == 1) {
            reduce(item, root_weight(), total, scratch + level_bytes());
            return total;
        }
        const Block cells = root.cropped(1, {1, 1 + count});
        const auto as_rows = [&](const Block &block, int64_t first, int64_t row_cells, int64_t rows) {
            const Block corner = block.moved(first * lanes);
            return Block::dense(corner.values, corner.extras, corner.format, {row_cells * lanes, rows, 1, 1, 1});
        };
        reduce(as_rows(item, 0, row_cells_, rows_), 1, as_rows(cells, 0, row_cells_, 1), scratch + level_bytes());
        if (left_over > 0) {
            join_rows(leaves_, as_rows(item, rows_ * row_cells_, left_over, 1), 1, (rows_ - 1) * row_cells_, 0, 1,
                      as_rows(cells, row_cells_, left_over, 1));
        }
        const Block groups = root.cropped(1, {1 + count, root.extent[1]});
        join_rows(branches_, cells, fan_in, 0, 1, 1, groups);
        join_rows(branches_, groups, groups.extent[1], 0, fan_in, root_weight(), total);
        return total;
    }

    Operands operands_;
    Format format_;  // Of partial results.
    Code leaves_, branches_;
    std::optional<Code> ending_;
    double weight_;
    int64_t row_cells_, rows_, leaf_rows_, most_lanes_;
    Tiling tiling_;
};

}  // namespace

std::unique_ptr<Kernel> make_tree_reduction(const Work &work) {
    if (work.view.inner * fan_in > max_listed_span) return nullptr;
    const DataType type = work.view.dtype;
    const DataType partial = work.partial_type();
    Variant leaf{work.routine, Walk::List, 0, 1, type, partial};
    const bool adds = work.routine == Routine::PowerSum || work.routine == Routine::Count;
    Variant branch{adds ? Routine::Sum : work.routine, Walk::List, 0, 1, partial, partial};
    if (work.routine == Routine::Sum && is_integer(type)) leaf.bytes = integer_sum_bytes(fan_in);
    if (work.routine == Routine::Argmax) {
        leaf = {Routine::Argmax, Walk::Loops, wide_position, 1, type, partial};
        branch = {Routine::ArgmaxUnordered, Walk::Loops, wide_position, 1, partial, partial};
    }
    Variant column = leaf;
    column.walk = Walk::Column;
    const bool has_columns = work.view.inner >= column_lanes && work.view.inner * max_column_cells <= max_listed_span;
    auto leaves = has_columns ? Code::find(work, column) : std::nullopt;
    if (!leaves) leaves = Code::find(work, leaf);
    const auto branches = Code::find(work, branch);
    if (!leaves || !branches) return nullptr;
    const auto ending = Code::find(work, {Routine::Convert, Walk::Flat, 0, 1, partial, type});
    return std::make_unique<TreeReduction>(work, work.view, Codes{*leaves, *branches, ending});
}

}  // namespace pooltune::internal::general
