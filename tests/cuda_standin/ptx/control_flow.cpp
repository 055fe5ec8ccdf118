// Branches, barriers and shuffles. The executor decides when they run.
#include "tests/cuda_standin/error.h"
#include "tests/cuda_standin/ptx/instruction_set.h"

namespace pooltune::standin {
namespace {

enum class Shuffle : uint8_t { up, down, butterfly, index };

// The lane that `lane` reads, or -1 if that is out of range. `bounds` packs a segment mask and a clamp.
int source_lane(Shuffle mode, int lane, int operand, int bounds) {
    const int segment = bounds >> 8 & 31;
    const int first = lane & segment, limit = first | (bounds & 31 & ~segment);
    operand &= 31;
    if (mode == Shuffle::up) return lane - operand >= limit ? lane - operand : -1;
    const int source = mode == Shuffle::down        ? lane + operand
                       : mode == Shuffle::butterfly ? lane ^ operand
                                                    : first | (operand & ~segment);
    return source <= limit ? source : -1;
}

// With two results, the second says whether the source was in range.
template <Shuffle mode, int results>
void shuffle(const Instruction &instruction, Warp &warp, Lanes lanes) {
    const Slot *inputs = &instruction.operands[results];
    const auto values = warp.slots[inputs[0]];
    for_each_lane(lanes, [&](unsigned lane) {
        warp.blamed_lane = lane;
        const int source = source_lane(mode, int(lane), warp.get<int>(inputs[1], lane), warp.get<int>(inputs[2], lane));
        const unsigned from = source < 0 ? lane : source;
        const Lanes members = warp.get<Lanes>(inputs[3], lane);
        require(members >> lane & 1, Code::illegal_instruction, "the thread is not in its shuffle's member mask");
        if (!((members & lanes) >> from & 1)) {
            throw Error(Code::launch_failed, "the shuffle reads lane " + std::to_string(from) + ", which is absent");
        }
        warp.set(instruction.operands[0], lane, uint32_t(values[from]));
        if (results == 2) warp.set(instruction.operands[1], lane, source >= 0);
    });
}

template <Shuffle mode>
void add_shuffle(InstructionSet &set, const char *ending) {
    add_form(set, "shfl.sync.", ending, "x,x,x,x,x", {shuffle<mode, 1>, 1, Flow::shuffle});
    add_form(set, "shfl.sync.", ending, "x|x,x,x,x,x", {shuffle<mode, 2>, 2, Flow::shuffle});
}

void trap(const Instruction &, Warp &, Lanes lanes) {
    require(!lanes, Code::launch_failed, "the kernel trapped");
}

}  // namespace

void add_control_flow(InstructionSet &set) {
    add_form(set, "", "bra bra.uni", "", {.flow = Flow::branch});
    add_form(set, "", "ret exit", "", {.flow = Flow::exit});
    add_form(set, "", "trap", "", {trap});
    add_form(set, "", "bar.sync barrier.sync.aligned", "x", {.flow = Flow::barrier});
    add_shuffle<Shuffle::up>(set, "up.b32");
    add_shuffle<Shuffle::down>(set, "down.b32");
    add_shuffle<Shuffle::butterfly>(set, "bfly.b32");
    add_shuffle<Shuffle::index>(set, "idx.b32");
}

}  // namespace pooltune::standin
