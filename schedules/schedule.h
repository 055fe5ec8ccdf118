// How one kernel computes its problem. A schedule changes speed, never the contract.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "problem/target.h"
#include "problem/view.h"

namespace pooltune::internal {

// What one kernel is built for. `pass` is a kernel_pass(), and `view` is not empty.
struct KernelSpec {
    View view;
    Pass pass = Pass::Forward;
    Target target = Target::X86_64;
};

enum class Algorithm {
    Separable,  // Axis by axis over a tile held in registers. Backward gathers.
    Staged,     // Axis by axis through scratch memory, so that wide windows share more work.
    Scatter,    // Max backward: zero, then add each gradient at its position.
    Reduce,     // Forward, each large window on its own.
    Broadcast,  // Global backward.
    General     // No code of its own: the runtime's general kernel.
};

// What one vector's lanes run along.
enum class Lanes { Channels, Rows, Planes };

constexpr std::array<std::string_view, 6> names(Algorithm) {
    return {"separable", "staged", "scatter", "reduce", "broadcast", "general"};
}
constexpr std::array<std::string_view, 3> names(Lanes) {
    return {"channels", "rows", "planes"};
}

// How overlapping windows share work along an axis that lanes do not run along.
enum class Sharing { None, Blocks };

// Whether Separable starts with the axes that lanes run across, which leaves fewer rows to shuffle, or with those they
// run along, whose taps can then be loaded instead of shuffled.
enum class Start { Across, Along };

// How max forward compares on a GPU.
enum class Compare { Floats, Keys };

// Whether the tiles at the ends of the innermost tiled axis get code of their own.
enum class Borders { Shared, Peeled };

constexpr std::array<std::string_view, 2> names(Sharing) {
    return {"none", "blocks"};
}
constexpr std::array<std::string_view, 2> names(Start) {
    return {"across", "along"};
}
constexpr std::array<std::string_view, 2> names(Compare) {
    return {"floats", "keys"};
}
constexpr std::array<std::string_view, 2> names(Borders) {
    return {"shared", "peeled"};
}

// How the threads of a GPU's team join their partial results.
enum class Exchange { Shared, Warp };

constexpr std::array<std::string_view, 2> names(Exchange) {
    return {"shared", "warp"};
}

// Whether, in backward, one GPU thread writes all the cells of a stride along the innermost axis, or each has its own.
enum class Phases { Together, Apart };

constexpr std::array<std::string_view, 2> names(Phases) {
    return {"together", "apart"};
}

// Each field is a knob; knobs.cpp describes them. Those that an algorithm does not use keep these values.
struct Schedule {
    Algorithm algorithm = Algorithm::General;
    Lanes lanes = Lanes::Channels;
    int vector_width = 0;
    int tile_width = 0;
    int tile_height = 0;
    int tile_depth = 0;
    int channel_block = 0;
    int group = 0;
    int unroll = 0;
    Sharing sharing = Sharing::None;
    Compare compare = Compare::Floats;
    Borders borders = Borders::Shared;
    int prefetch = 0;
    Start start = Start::Across;
    int block_threads = 0;
    int team = 0;
    Exchange exchange = Exchange::Shared;
    Phases phases = Phases::Together;

    auto operator<=>(const Schedule &) const = default;
};

// How the runtime may cut a kernel's work. These are the fields of pooltune_kernel with the same names.
struct Launch {
    int group = 1;
    int parts = 1;
    bool has_twin = false;                        // Whether there is a `without_nan`.
    std::array<int32_t, max_rank> least_steps{};  // That of pooltune_sizes.
};

Launch launch(const KernelSpec &spec, const Schedule &schedule);

}  // namespace pooltune::internal
