#include "runtime/general/region.h"

#include <cstring>

#include "problem/text.h"

namespace pooltune::internal::general {
namespace {

constexpr double in_place_tile_bytes = 144 << 10;
constexpr double single_stage_tile_bytes = 1 << 20;
constexpr double transposed_tile_bytes = 112 << 10;
constexpr int64_t longest_row = 1 << 20;  // Keeps the lanes of a whole row within 32 bits.
constexpr int64_t uncached_bytes = 32 << 20;
constexpr int64_t vector_lanes = 16;
constexpr int64_t block_lanes = 4 * vector_lanes;
constexpr double transposition_cycles = 0.4;  // For each element.

double moved_bytes(const Operands &operands) {
    return static_cast<double>(volume(operands.sources()) + volume(operands.results())) * operands.format().value_bytes;
}

// Larger tiles make fewer calls, but threads need several each.
double tile_bytes(const Operands &operands, double least, double most) {
    return std::clamp(moved_bytes(operands) / 8, least, most);
}

}  // namespace

Region::Region(const Operands &operands, std::shared_ptr<const Chain> chain, const Tiling &tiling)
    : operands_(operands), chain_(std::move(chain)), tiling_(tiling) {}

std::optional<Region> Region::in_place(const Operands &operands, const Box &box, std::shared_ptr<const Chain> chain) {
    const int64_t item = std::max(volume(operands.sources()), volume(operands.results())) / box[item_dimension].size();
    Extents largest = extents_of(box);
    // Only its borders come back to what such a tile has read or written.
    const bool is_one_pass = chain->size() == 1 && chain->front().axes()[0].period() == 1;
    const double bytes =
        tile_bytes(operands, in_place_tile_bytes, is_one_pass ? single_stage_tile_bytes : 2 * in_place_tile_bytes);
    const int value_bytes = operands.format().value_bytes;
    largest[1] = longest_row;
    largest[item_dimension] = ceil_div(static_cast<int64_t>(bytes), item * value_bytes);
    Region region(operands, std::move(chain), Tiling(box, largest, {vector_lanes, 1, 1, 1, 1}));
    if (!region.choose_tile(bytes)) return std::nullopt;
    // A strided gradient writes a row one phase at a time, which prefetchers cannot follow out to main memory.
    // Clearing a tile brings it into cache in order.
    region.clears_tiles_ = region.chain_->back().axes()[0].period() > 1 &&
                           volume(operands.results()) * value_bytes > uncached_bytes &&
                           is_contiguous(region.tiling_.tile(), operands.results());
    return region;
}

std::optional<Region> Region::transposed(const Work &work, const Box &box, std::shared_ptr<const Chain> chain,
                                         Bands bands) {
    const Operands operands(work);
    Extents largest = extents_of(box);
    const int64_t inner = largest[lane_dimension];
    const double bytes = tile_bytes(operands, transposed_tile_bytes, 2 * transposed_tile_bytes);
    // Each result on a border takes a call, so small items come in as many blocks as fit.
    const int64_t block = round_up(block_lanes / inner, vector_lanes);
    const double blocks = bytes / moved_bytes(operands) * static_cast<double>(operands.results()[item_dimension]) /
                          static_cast<double>(block);
    largest[item_dimension] = bands.count > 0 ? 1 : block * static_cast<int64_t>(std::clamp(blocks, 1.0, 3.0));
    Region region(operands, std::move(chain), Tiling(box, largest, {inner, 1, 1, 1, vector_lanes}));
    region.transposer_.emplace(work, operands.format());
    region.bands_ = bands;
    return region.choose_tile(bytes) ? std::optional(std::move(region)) : std::nullopt;
}

bool Region::choose_tile(double bytes) {
    if (!tiling_.shrink(bytes, [&](const Extents &tile) { return estimate(tile, layout_); })) return false;
    cycles_per_result_ = estimate(tiling_.tile(), layout_).cycles /
                         static_cast<double>(volume(tiling_.tile()) * std::max<int64_t>(bands_.count, 1));
    return true;
}

Estimate Region::estimate(Extents tile, Layout &layout) const {
    if (bands_.count > 0) tile[item_dimension] = bands_.count;
    layout = {};
    const auto reserve = [&](int stage, const Extents &extents) {
        int64_t &bytes = layout.buffers[(stage + 2) % 2];
        // Anything past the limit is refused alike, so stopping there rules out overflow.
        const int64_t elements = std::min<int64_t>(volume(extents), max_scratch_bytes);
        bytes = std::max(bytes, Block::scratch_bytes(elements, format(stage)));
    };
    Estimate guess;
    Extents extents = tile;
    const int last = static_cast<int>(chain_->size()) - 1;
    for (int index = last; index >= 0; index--) {
        const Stage &stage = (*chain_)[index];
        if (index < last || transposer_) reserve(index, extents);
        layout.tables = std::max(layout.tables, stage.table_bytes(extents));
        const bool in_rows = transposer_ || tile[lane_dimension] == operands_.results()[lane_dimension];
        guess.cycles += stage.cycles(transposer_ ? Transposer::packed(extents) : extents, in_rows);
        extents = stage.most_sources(extents);
    }
    const auto moved = static_cast<double>(volume(extents) + volume(tile));
    if (transposer_) {
        reserve(-1, extents);
        guess.cycles += moved * transposition_cycles;
    }
    guess.cycles += streaming_cycles(extents, operands_.sources()) + streaming_cycles(tile, operands_.results());
    guess.bytes = moved * operands_.format().value_bytes;
    guess.allowed = layout.bytes() <= int64_t{max_scratch_bytes};
    return guess;
}

Format Region::format(int stage) const {
    Format format = operands_.format();
    if (stage >= 0) format.value_bytes = (*chain_)[stage].result_bytes();
    return format;
}

// Where `stage` leaves its results. Stage -1 is the transposition of the source.
Block Region::buffer(int stage, const Extents &extents, std::byte *scratch) const {
    return Block::in_scratch(scratch + layout_.tables + (stage % 2 == 0 ? 0 : layout_.buffers[0]), format(stage),
                             transposer_ ? Transposer::packed(extents) : extents);
}

// Computes `box` of a stage's results, and whatever that needs before it, into `result` or else into scratch.
Block Region::evaluate(int stage, const Box &box, const Block &source, const Block *result, std::byte *scratch) const {
    if (stage < 0) {
        const Block tile = source.cropped(box);
        if (!transposer_) return tile;
        const Block packed = buffer(stage, tile.extent, scratch);
        transposer_->pack(tile, packed);
        return packed;
    }
    const Stage &gather = (*chain_)[stage];
    const Block from = evaluate(stage - 1, gather.sources(box), source, nullptr, scratch);
    const Block to = result != nullptr ? *result : buffer(stage, extents_of(box), scratch);
    gather.run(from, box, to, scratch);
    return to;
}

void Region::run(const Block &source, const Block &result, int64_t unit, std::byte *scratch) const {
    Box box = tiling_[unit];
    Block from = source;
    Block to = result;
    if (bands_.count > 0) {
        from = source.cropped(item_dimension, box[item_dimension]);
        to = result.cropped(item_dimension, box[item_dimension]);
        from.stride[item_dimension] = bands_.source_pitch;
        to.stride[item_dimension] = bands_.result_pitch;
        box[item_dimension] = {0, bands_.count};
    }
    to = to.cropped(box);
    if (clears_tiles_) std::memset(to.values, 0, volume(to.extent) * to.format.value_bytes);
    const int last = static_cast<int>(chain_->size()) - 1;
    if (transposer_ && operands_.reads_own()) {
        transposer_->pack_extras(to, buffer(last, to.extent, scratch));
    }
    const Block computed = evaluate(last, box, from, transposer_ ? nullptr : &to, scratch);
    if (operands_.reads_own()) to.format.extra_bytes = 0;
    if (transposer_) transposer_->unpack(computed, to);
}

std::string Region::describe() const {
    const Extents &tile = tiling_.tile();
    const char *lanes = bands_.count > 0 ? "bands" : transposer_ ? "planes" : tile[0] < min_lanes ? "rows" : "channels";
    return concat("gather across ", lanes, " in ", chain_->size(), chain_->size() == 1 ? " stage" : " stages", ", ",
                  tiling_.describe());
}

}  // namespace pooltune::internal::general
