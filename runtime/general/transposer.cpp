#include "runtime/general/transposer.h"

namespace pooltune::internal::general {

Transposer::Transposer(const Work &work, Format format) {
    choices_.reserve(8);
    for (const Variant &variant : variants) {
        if (variant.routine == Routine::Transpose &&
            (variant.bytes == format.value_bytes || variant.bytes == format.extra_bytes)) {
            choices_.push_back(Code::find(work, variant).value());
        }
    }
}

void Transposer::pack(const Block &tile, const Block &packed) const {
    exchange(tile, packed, &Block::values, tile.format.value_bytes, true);
    pack_extras(tile, packed);
}

void Transposer::pack_extras(const Block &tile, const Block &packed) const {
    exchange(tile, packed, &Block::extras, tile.format.extra_bytes, true);
}

void Transposer::unpack(const Block &packed, const Block &tile) const {
    exchange(tile, packed, &Block::values, tile.format.value_bytes, false);
    exchange(tile, packed, &Block::extras, tile.format.extra_bytes, false);
}

const Code &Transposer::largest(int bytes, int64_t side) const {
    const auto suits = [&](const Code &code) { return code.variant().bytes == bytes && code.variant().step <= side; };
    return *std::find_if(choices_.begin(), choices_.end(), suits);
}

void Transposer::exchange(const Block &tile, const Block &packed, std::byte *Block::*field, int bytes,
                          bool packing) const {
    if (volume(tile.extent) == 0 || bytes == 0) return;
    // Rows, and then slices, that follow each other in the tensor move as one run.
    Extents runs = tile.extent;
    int64_t length = tile.extent[lane_dimension];
    for (int d = 1; d < item_dimension && tile.stride[d] == length; d++) length *= std::exchange(runs[d], 1);
    const int64_t items = tile.extent[item_dimension];
    const int64_t pitch = tile.stride[item_dimension];

    const Code &code = largest(bytes, std::min(items, length));
    for (int64_t z = 0; z < runs[3]; z++) {
        for (int64_t y = 0; y < runs[2]; y++) {
            std::byte *run = tile.*field + (z * tile.stride[3] + y * tile.stride[2]) * bytes;
            std::byte *lanes = packed.*field + (z * packed.stride[3] + y * packed.stride[2]) * bytes;
            if (packing) {
                code.transpose(run, pitch, lanes, items, items, length);
            } else {
                code.transpose(lanes, items, run, pitch, length, items);
            }
        }
    }
}

}  // namespace pooltune::internal::general
