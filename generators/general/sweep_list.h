// The sweeps: general kernels for the commonest windows, which take extents, padding and weights as tables. A sweep
// writes whole rows in order, borders included. This header needs no Halide, so the runtime can include it.
#pragma once

#include <cstddef>
#include <vector>

#include "generators/general/list.h"
#include "generators/weave.h"
#include "problem/text.h"

namespace pooltune::internal::general {

// A *step* computes `lanes` periods of a row, or one period of `lanes` channels. A period is one output going forward,
// and `stride` cells going backward. It *reads* neighbouring sources in each of some source rows.
struct SweepVariant {
    Routine routine = Routine::Max;  // Max, Argmax, Sum, Share or Route, with one-byte positions.
    int stride = 1, reads = 1, rows = 1;
    int lanes = 0;
    bool across_channels = false;
    bool plain = false;  // As in a Variant. It follows its exact twin in the list.
    int pad = -1;  // If not negative, windows have 3 taps, and their padding has this remainder by the stride of 2.

    bool is_backward() const { return routine == Routine::Share || routine == Routine::Route; }
    int phases() const { return is_backward() ? stride : 1; }
    int shift() const { return is_backward() ? 1 : stride; }
    // If not, every read of every result must be a tap.
    bool has_masks() const { return is_backward() || reads != stride; }
    // With less than a cache line, such a loop would cost more than the step. So `lanes` must then be all channels.
    bool loops_over_channels() const { return across_channels && lanes >= 16; }
    bool may_link(int phase, int read) const { return pad < 0 || phase == pad || read != pad; }

    // The table of columns has these fields for each lane of a step.
    // Whether a read is a tap of a result: all ones or zero. For Route, which tap it is, or else no_tap.
    int link_field(int phase, int read) const { return phase * reads + read; }
    // The weight of an output. For Argmax, the nearest tap that is inside the input.
    int note_field(int read) const { return phases() * reads + read; }
    // Across channels: the elements from the source that has the step's number to the one that it reads.
    int source_field(int read) const { return note_field(reads) + read; }
    int fields() const { return source_field(across_channels ? reads : 0); }
    int table_lanes() const { return loops_over_channels() ? 1 : lanes; }
    int periods() const { return across_channels ? 1 : lanes; }  // In a step.

    // The same for twins.
    std::string describe() const {
        return concat("sweep of ", name(routine), across_channels ? " across channels, " : " along rows, ", rows, "x",
                      reads, " reads at stride ", stride, pad == 1 ? " after odd padding, " : ", ", lanes, " lanes");
    }

    // AVX2 shuffles cheaply only within 16 bytes, which leaves every second or fourth cell in this order.
    bool is_woven() const { return lanes == 8 && shift() % 2 == 0; }
    int period_in(int lane) const {
        if (across_channels) return 0;
        return is_woven() ? woven_value(lane, stride) : lane;
    }
};

// Narrower types are widened to f32.
constexpr bool serves(const SweepVariant & /*variant*/, DataType dtype) {
    return dtype != DataType::F64;
}

// Keeps any position that it is added to from matching a saved one.
constexpr int32_t no_tap = 256;

// One for each row of results in an item.
struct SweptLine {
    int32_t source;  // The offset of the first source row.
    int32_t list;    // That of the first SweptRow, in words().
};

// A source row that a row of results reads. A list has `rows` of them in window order, and makes up that number by
// repeating its last with a mask of zero.
struct SweptRow {
    int32_t offset, position;
    float weight;  // For a Sum, that of the results.
    int32_t mask;
};

constexpr int words(size_t bytes) {
    return static_cast<int>(bytes / sizeof(int32_t));
}

constexpr int max_swept_rows = 4;     // In a list.
constexpr int max_listed_rows = 256;  // In all lists.
constexpr int max_column_words = 1024;

inline void add_sweeps_along_rows(std::vector<SweepVariant> &list, int lanes) {
    using enum Routine;
    struct Size {
        int stride, reads, rows;
    };
    for (const auto [stride, reads, rows] : {Size{1, 3, 3}, {2, 2, 2}, {2, 2, 4}, {2, 3, 3}, {4, 4, 1}}) {
        list.push_back({Sum, stride, reads, rows, lanes});
        for (const Routine routine : {Max, Argmax}) {
            for (const bool plain : {false, true}) list.push_back({routine, stride, reads, rows, lanes, false, plain});
        }
    }
    list.push_back({Route, 4, 1, 1, lanes});
    for (const Routine routine : {Share, Route}) {
        list.push_back({routine, 1, 3, 3, lanes});
        list.push_back({routine, 2, 1, 1, lanes});
        for (const int pad : {0, 1}) list.push_back({routine, 2, 2, 2, lanes, false, false, pad});
    }
}

// Cheaper ones come first. x86 machines without AVX2 are too rare to repay the time to compile them.
inline std::vector<SweepVariant> sweep_variants(Target target) {
    std::vector<SweepVariant> list;
    if (target == Target::X86_64) return list;
    add_sweeps_along_rows(list, native_lanes(target));
    if (has_avx512(target)) add_sweeps_along_rows(list, 8);  // Rows of 7 or 35 would waste too many of 16 lanes.
    // A gather makes a pass over a gradient for each phase, so across channels only a stride calls for a sweep.
    for (const Routine routine : {Routine::Share, Routine::Route}) {
        list.push_back({routine, 4, 1, 1, 16, true});
        for (const int lanes : {16, 8}) {
            list.push_back({routine, 2, 1, 1, lanes, true});
            for (const int pad : {0, 1}) list.push_back({routine, 2, 2, 2, lanes, true, false, pad});
        }
    }
    return list;
}

}  // namespace pooltune::internal::general
