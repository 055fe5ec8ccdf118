// Blocks run one after another, and so do the warps of a block from one barrier to the next. Within a warp, the lanes
// that are furthest behind run together, which brings diverged lanes back in step.
#include "tests/cuda_standin/ptx/executor.h"

#include <algorithm>
#include <cfenv>

#include "tests/cuda_standin/error.h"
#include "tests/cuda_standin/ptx/warp.h"

namespace pooltune::standin {
namespace {

using Triple = std::array<unsigned, 3>;

Triple coordinates(uint64_t index, const Triple &extents) {
    return {unsigned(index % extents[0]), unsigned(index / extents[0] % extents[1]),
            unsigned(index / extents[0] / extents[1])};
}

uint64_t volume(const Triple &extents) {
    return uint64_t(extents[0]) * extents[1] * extents[2];
}

std::string to_string(const Triple &t) {
    return "(" + std::to_string(t[0]) + ", " + std::to_string(t[1]) + ", " + std::to_string(t[2]) + ")";
}

// The calling thread may flush subnormal numbers or round another way, which a GPU would not notice.
class DefaultFloatingPoint {
public:
    DefaultFloatingPoint() {
        std::fegetenv(&saved);
        std::fesetenv(FE_DFL_ENV);
    }
    ~DefaultFloatingPoint() { std::fesetenv(&saved); }

private:
    std::fenv_t saved{};
};

Lanes lanes_at(const Warp &warp, Lanes among, uint32_t index) {
    Lanes found = 0;
    for (unsigned lane = 0; lane < warp_size; lane++) found |= Lanes(warp.next[lane] == index) << lane;
    return found & among;
}

uint32_t earliest(const Warp &warp, Lanes among) {
    uint32_t index = UINT32_MAX;
    for_each_lane(among, [&](unsigned lane) { index = std::min(index, warp.next[lane]); });
    return index;
}

void send(Warp &warp, Lanes lanes, uint32_t index) {
    for_each_lane(lanes, [&](unsigned lane) { warp.next[lane] = index; });
}

Lanes enabled(const Instruction &instruction, const Warp &warp, Lanes lanes) {
    if (!instruction.guarded) return lanes;
    Lanes set = 0;
    for (unsigned lane = 0; lane < warp_size; lane++) set |= Lanes(warp.get<bool>(instruction.guard, lane)) << lane;
    return lanes & (instruction.guard_negated ? ~set : set);
}

class Executor {
public:
    Executor(const Kernel &kernel, const Launch &launch, GlobalMemory &global)
        : kernel(kernel),
          launch(launch),
          block{global, launch.context_id, launch.parameters, kernel.local_bytes},
          threads(unsigned(volume(launch.block))),
          warp_count((threads + warp_size - 1) / warp_size) {
        Warp blank;
        blank.block = &block;
        blank.slots.resize(kernel.initial.size());
        for (Slot slot = 0; slot < kernel.initial.size(); slot++) blank.slots[slot].fill(kernel.initial[slot]);
        for (unsigned lane = 0; lane < warp_size; lane++) blank.set(Special::laneid, lane, lane);
        for (Slot axis = 0; axis < 3; axis++) {
            blank.slots[Special::ntid + axis].fill(launch.block[axis]);
            blank.slots[Special::nctaid + axis].fill(launch.grid[axis]);
        }
        // Without barriers each warp ends before the next starts, so one set of registers serves all.
        const bool has_barrier = std::ranges::count(kernel.code, Flow::barrier, &Instruction::flow) > 0;
        warps.assign(has_barrier ? warp_count : 1, blank);
    }

    int64_t run() {
        for (uint64_t index = 0; index < volume(launch.grid); index++) {
            block_index = coordinates(index, launch.grid);
            block.shared.start_block(kernel.static_shared_bytes + launch.dynamic_shared_bytes);
            for (unsigned i = 0; i < warp_count; i++) {
                Warp &warp = warps[i % warps.size()];
                start(warp, i * warp_size);
                run_to_barrier(warp);
            }
            while (pass_barrier()) {
                for (Warp &warp : warps) run_to_barrier(warp);
            }
        }
        return instructions;
    }

private:
    void start(Warp &warp, unsigned first_thread) {
        warp.first_thread = first_thread;
        warp.live = ~Lanes{0} >> (warp_size - std::min(warp_size, threads - first_thread));
        warp.next.fill(0);
        warp.local.assign(warp_size * kernel.local_bytes, poison);
        for_each_lane(warp.live, [&](unsigned lane) {
            const Triple thread = coordinates(first_thread + lane, launch.block);
            for (Slot axis = 0; axis < 3; axis++) {
                warp.set(Special::tid + axis, lane, thread[axis]);
                warp.set(Special::ctaid + axis, lane, block_index[axis]);
            }
        });
    }

    [[noreturn]] void fault(const Warp &warp, unsigned lane, uint32_t index, const Error &error) const {
        throw Error(error.code, std::string(error.what()) + "; in " + kernel.name + ", block " +
                                    to_string(block_index) + ", thread " +
                                    to_string(coordinates(warp.first_thread + lane, launch.block)) + ", at " +
                                    kernel.sources[index]);
    }

    void perform(Warp &warp, uint32_t index, Lanes lanes) {
        try {
            warp.blamed_lane = std::countr_zero(lanes);
            kernel.code[index].run(kernel.code[index], warp, lanes);
        } catch (const Error &error) {
            fault(warp, warp.blamed_lane, index, error);
        }
    }

    // Runs the ready lanes that are furthest behind, until they catch up with others or their flow changes.
    void advance(Warp &warp, Lanes ready) {
        const uint32_t first = earliest(warp, ready);
        const Lanes lanes = lanes_at(warp, ready, first);
        const uint32_t others = earliest(warp, ready & ~lanes);
        uint32_t index = first;
        for (; index < others && kernel.code[index].flow == Flow::next; index++) {
            perform(warp, index, enabled(kernel.code[index], warp, lanes));
        }
        instructions += int64_t(index - first + (index < others)) * std::popcount(lanes);
        if (index == others) return send(warp, lanes, index);

        const Instruction &instruction = kernel.code[index];
        const Lanes taken = enabled(instruction, warp, lanes);
        send(warp, lanes & ~taken, index + 1);
        send(warp, taken, instruction.flow == Flow::branch ? uint32_t(instruction.offset) : index);
        if (instruction.flow == Flow::exit) warp.live &= ~taken;
        if (instruction.flow == Flow::barrier || instruction.flow == Flow::shuffle) warp.waiting |= taken;
    }

    // With no lane ready, runs a shuffle whose live members have all arrived. Returns false if no lane is at a shuffle.
    bool pass_shuffle(Warp &warp) {
        Lanes stuck = 0;
        for (Lanes rest = warp.waiting; rest;) {
            const uint32_t index = earliest(warp, rest);
            const Lanes lanes = lanes_at(warp, rest, index);
            rest &= ~lanes;
            if (kernel.code[index].flow != Flow::shuffle) continue;
            Lanes members = 0;
            for_each_lane(lanes, [&](unsigned lane) { members |= warp.get<Lanes>(kernel.code[index].members, lane); });
            if (members & warp.live & ~lanes) {
                stuck |= lanes;
                continue;
            }
            perform(warp, index, lanes);
            send(warp, lanes, index + 1);
            warp.waiting &= ~lanes;
            return true;
        }
        if (!stuck) return false;
        const unsigned lane = std::countr_zero(stuck);
        fault(warp, lane, warp.next[lane], {Code::launch_failed, "divergent shuffle: some members wait elsewhere"});
    }

    void run_to_barrier(Warp &warp) {
        do {
            while (const Lanes ready = warp.live & ~warp.waiting) advance(warp, ready);
        } while (pass_shuffle(warp));
    }

    // Returns false once every thread has exited. Hardware forgives a thread that exits while others wait at a barrier,
    // but the same schedule would be undefined in OpenCL, so that is a fault here.
    bool pass_barrier() {
        const auto first = std::ranges::find_if(warps, &Warp::waiting);
        if (first == warps.end()) return false;
        const unsigned lane = std::countr_zero(first->waiting);
        const uint32_t index = first->next[lane];
        unsigned arrived = 0;
        for (const Warp &warp : warps) arrived += std::popcount(lanes_at(warp, warp.waiting, index));
        if (arrived != threads) {
            const std::string count = std::to_string(arrived) + " of " + std::to_string(threads);
            fault(*first, lane, index, {Code::launch_failed, "divergent barrier: " + count + " threads reach it"});
        }
        for (Warp &warp : warps) {
            warp.next.fill(index + 1);
            warp.waiting = 0;
        }
        block.shared.pass_barrier();
        return true;
    }

    const Kernel &kernel;
    const Launch &launch;
    Block block;
    unsigned threads, warp_count;
    std::vector<Warp> warps;
    Triple block_index{};
    int64_t instructions = 0;
};

}  // namespace

int64_t execute(const Kernel &kernel, const Launch &launch, GlobalMemory &global) {
    const DefaultFloatingPoint environment;
    return Executor(kernel, launch, global).run();
}

}  // namespace pooltune::standin
