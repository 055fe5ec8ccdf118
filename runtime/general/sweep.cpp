// Pools row by row with a sweep. A unit is some rows of results, counted through all slices and items.
//
// A sweep along rows strays past the ends of a row. Where that would leave a tensor, or the rows that this thread may
// write, the row goes through scratch instead.
#include <cstring>

#include "runtime/general/chain.h"
#include "runtime/general/forms.h"
#include "runtime/general/sweep_tables.h"
#include "runtime/nan_watch.h"

namespace pooltune::internal::general {
namespace {

constexpr Format with_positions{sizeof(float), 1};
constexpr int64_t unit_elements = 8192;
constexpr int64_t max_call_elements = 1 << 30;

class Sweep final : public Kernel {
public:
    Sweep(const Work &work, const SweepCode &code, SweptColumns columns, SweptRows rows)
        : operands_(work),
          code_(code),
          columns_(std::move(columns)),
          rows_(std::move(rows)),
          item_rows_(std::ssize(rows_.lines)),
          item_sources_(work.is_backward() ? work.view.item_outputs() : work.view.item_inputs()),
          row_results_(work.view.inner * operands_.results()[1]) {
        const View &view = work.view;
        const SweepVariant &variant = code.variant();
        const Window &w = view.windows[0];
        const int64_t item = std::max(view.item_inputs(), view.item_outputs());
        items_per_call_ = max_call_elements / item;
        unit_rows_ =
            item <= unit_elements ? unit_elements / item * item_rows_ : ceil_div(unit_elements * item_rows_, item);
        shape_ = {columns_.kinds.data(), columns_.table.data(),      item_sources_,
                  row_results_,          std::ssize(columns_.kinds), view.inner};
        if (variant.across_channels) return;
        const int64_t lanes = shape_.steps * variant.lanes;
        read_.begin = Reads::of(w, variant.is_backward()).first;
        read_.end = read_.begin + (lanes + (variant.reads - 1) / variant.shift()) * variant.shift();
        written_ = lanes * variant.phases();
        overwritten_rows_ = ceil_div(written_, row_results_) - 1;
        find_edges();
    }

    int64_t units() const override { return ceil_div(all_rows(), unit_rows_); }

    size_t scratch_bytes() const override {
        if (edges_.empty() && overwritten_rows_ == 0) return 0;
        return copied_bytes() + Block::scratch_bytes(written_, with_positions);
    }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        const auto run_units = [&](Range some, bool exact) {
            const Job job{operands_.source(tensors), operands_.result(tensors), exact, scratch};
            run_rows(job, {some.begin * unit_rows_, std::min(some.end * unit_rows_, all_rows())});
        };
        if (code_.has_plain_twin()) return run_watching_for_nan(units, run_units);
        run_units(units, true);
    }

    std::string describe() const override { return code_.variant().describe(); }

private:
    struct Job {
        Block source, result;
        bool exact;
        std::byte *scratch;
    };

    int64_t items() const { return operands_.results()[item_dimension]; }
    int64_t all_rows() const { return items() * item_rows_; }
    int64_t copied_bytes() const { return Block::scratch_bytes(code_.variant().rows * read_.size(), with_positions); }

    // Lists the rows that would read outside the source. Only items and slices near its ends can have any.
    void find_edges() {
        const int64_t total = items() * item_sources_;
        const int64_t row = operands_.sources()[0] * operands_.sources()[1];
        const auto strays = [&](int64_t first_row, int64_t last_row) {
            return first_row + read_.begin < 0 || last_row + read_.end > total;
        };
        const auto item_strays = [&](int64_t item) {
            return strays(item * item_sources_, (item + 1) * item_sources_ - row);
        };
        const auto add_item = [&](int64_t item) {
            // Few lines come anywhere near an end, and this finds them without a look at their lists.
            const int64_t span = std::ranges::max(rows_.lists, {}, &SweptRow::offset).offset;
            for (int64_t y = 0; y < item_rows_; y++) {
                const int64_t first = item * item_sources_ + rows_.lines[y].source;
                if (strays(first, first + span) &&
                    strays(first, first + rows_.list(rows_.lines[y])[code_.variant().rows - 1].offset)) {
                    edges_.push_back(item * item_rows_ + y);
                }
            }
        };
        Range safe{0, items()};
        while (safe.begin < safe.end && item_strays(safe.begin)) add_item(safe.begin++);
        while (safe.begin < safe.end && item_strays(safe.end - 1)) safe.end--;
        for (int64_t item = safe.end; item < items(); item++) add_item(item);
    }

    void run_rows(const Job &job, Range rows) const {
        auto edge = std::lower_bound(edges_.begin(), edges_.end(), rows.begin);
        for (int64_t row = rows.begin; row < rows.end;) {
            const int64_t safe = std::min(rows.end - overwritten_rows_, edge == edges_.end() ? rows.end : *edge) - row;
            if (safe > 0) {
                row += run_in_place(job, row, safe);
                continue;
            }
            if (edge != edges_.end() && *edge == row) ++edge;
            run_through_scratch(job, row++);
        }
    }

    // Runs the largest box that starts at `row` and has at most `most` rows. Returns how many it has.
    int64_t run_in_place(const Job &job, int64_t row, int64_t most) const {
        const int64_t y = row % item_rows_;
        SweepBox box{&rows_.lines[y], rows_.lists.data(), std::min(item_rows_ - y, most)};
        if (box.height == item_rows_) box.items = std::min(most / item_rows_, items_per_call_);
        code_.run(job.exact, job.source.moved(row / item_rows_ * item_sources_ + read_.begin), shape_, box,
                  job.result.moved(row * row_results_));
        return box.height * box.items;
    }

    static void copy(const Block &from, const Block &to, int64_t elements) {
        std::memcpy(to.values, from.values, elements * sizeof(float));
        if (from.format.extra_bytes > 0) std::memcpy(to.extras, from.extras, elements);
    }

    void run_through_scratch(const Job &job, int64_t row) const {
        const SweptLine &line = rows_.lines[row % item_rows_];
        const int count = code_.variant().rows;
        const int64_t pitch = read_.size();
        const Block sources = Block::in_scratch(job.scratch, job.source.format, {count * pitch, 1, 1, 1, 1});
        const Block results =
            Block::in_scratch(job.scratch + copied_bytes(), job.result.format, {written_, 1, 1, 1, 1});
        std::array<SweptRow, max_swept_rows> list;
        std::copy_n(rows_.list(line), count, list.begin());
        for (int i = 0; i < count; i++) {
            const int64_t first = row / item_rows_ * item_sources_ + line.source + list[i].offset + read_.begin;
            const Range inside = intersect({first, first + pitch}, {0, items() * item_sources_});
            const Block copied = sources.moved(i * pitch);
            // Garbage would be masked, but might first be taken for a NaN.
            if (inside.size() < pitch) std::memset(copied.values, 0, pitch * sizeof(float));
            copy(job.source.moved(inside.begin), copied.moved(inside.begin - first), inside.size());
            list[i].offset = static_cast<int32_t>(i * pitch);
        }
        static constexpr SweptLine only{0, 0};
        code_.run(job.exact, sources, shape_, {&only, list.data()}, results);
        copy(results, job.result.moved(row * row_results_), row_results_);
    }

    Operands operands_;
    SweepCode code_;
    SweptColumns columns_;
    SweptRows rows_;
    int64_t item_rows_, item_sources_, row_results_;
    int64_t items_per_call_ = 0, unit_rows_ = 0;
    SweepShape shape_;
    Range read_;                    // Of each source row, counted from its start.
    int64_t written_ = 0;           // From the start of each result row.
    int64_t overwritten_rows_ = 0;  // By what is written past the end of one.
    std::vector<int64_t> edges_;
};

bool suits(const SweepVariant &variant, const View &view, const Stage::Axes &axes) {
    const Window &w = view.windows[0];
    const int64_t reads = Reads::of(w, variant.is_backward()).count;
    const int64_t rows = axes[1].most_taps() * axes[2].most_taps();
    if (variant.stride != w.stride || w.dilation > 1 || rows > variant.rows) return false;
    if (variant.has_masks() ? reads > variant.reads : reads != variant.reads || w.is_clipped()) return false;
    if (variant.pad >= 0 && (w.kernel != 3 || w.pad_begin % 2 != variant.pad)) return false;
    if (variant.across_channels) {
        return variant.loops_over_channels() ? view.inner >= variant.lanes : view.inner == variant.lanes;
    }
    // Lanes past the end of a row are wasted, and so are reads that are not taps. A gather is nearly as fast at
    // stride 1, and wastes less of a wide vector, so less is allowed there.
    const auto share = [](int64_t part, int64_t whole) {
        return static_cast<double>(part) / static_cast<double>(whole);
    };
    const int64_t results = axes[0].results();
    const double useful = share(results, round_up(results, int64_t{variant.lanes} * variant.phases())) *
                          share(reads * rows, int64_t{variant.reads} * variant.rows);
    return view.inner == 1 && useful >= (w.stride == 1 || variant.lanes > min_lanes ? 0.75 : 0.43);
}

}  // namespace

std::unique_ptr<Kernel> make_sweep(const Work &work) {
    const View &view = work.view;
    if (view.dtype != DataType::F32 || is_adaptive(view) || view.taps() > max_plain_terms ||
        std::max(view.item_inputs(), view.item_outputs()) > max_call_elements) {
        return nullptr;
    }
    const Stage::Axes axes = whole_axes(work);
    const auto code = SweepCode::find(work.target, [&](const SweepVariant &variant) {
        return variant.routine == work.routine && suits(variant, view, axes);
    });
    if (!code) return nullptr;
    auto columns = SweptColumns::of(axes[0], code->variant(), view.inner);
    auto rows = SweptRows::of(axes, code->variant(), Operands(work).sources());
    if (!columns || !rows) return nullptr;
    auto sweep = std::make_unique<Sweep>(work, *code, std::move(*columns), std::move(*rows));
    if (sweep->scratch_bytes() > max_scratch_bytes) return nullptr;
    return sweep;
}

}  // namespace pooltune::internal::general
