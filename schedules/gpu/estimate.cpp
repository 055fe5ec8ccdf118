// A roofline with several roofs. The figures are round numbers for an H100, not fitted to any measurement.
#include <cmath>

#include "schedules/gpu/schedules.h"
#include "schedules/gpu/tiles.h"

namespace pooltune::internal::gpu {
namespace {

constexpr double multiprocessors = 132;
constexpr double cycles_per_microsecond = 1700;
constexpr double memory_bytes_per_cycle = 1700;  // For the whole device; the next two are for each multiprocessor.
constexpr double l2_bytes_per_cycle = 32;
constexpr double l2_write_cost = 1.5;                // Against a read.
constexpr double warp_instructions_per_cycle = 2.5;  // Compares and selects issue at half the rate of adds.
constexpr double load_cycles = 700, barrier_cycles = 100, block_cycles = 200;

double real(int64_t number) {
    return static_cast<double>(number);
}

// Of one thread, except where it says otherwise.
struct Demand {
    double blocks = 0;
    double instructions = 0;
    double l1_cycles = 0;  // For its warp.
    double l2_bytes = 0;
    double waits = 0;  // In cycles, one after another.
    double registers = 24;
    double shared_bytes = 0;  // For its block.
};

enum class Transfer { Load, Store, Shared };

void add_accesses(Demand &demand, Transfer transfer, double count, const Access &access, int bytes) {
    const Footprint touched = footprint(access, bytes);
    demand.instructions += 2 * count;
    demand.l1_cycles += count * (transfer == Transfer::Shared ? touched.bank_rounds : touched.lines);
    // Stores pass straight through L1, so each partly written sector costs L2 a whole one.
    if (transfer == Transfer::Store)
        demand.l2_bytes += l2_write_cost * count * touched.sectors * sector_bytes / warp_threads;
}

double join_instructions(const KernelSpec &spec, const Schedule &s) {
    if (has_slow_max(spec)) return s.compare == Compare::Keys ? 1 : 3;
    const double words = value_bytes(spec.view) / 4.0;
    if (spec.view.op != Op::Max) return words;
    if (spec.pass == Pass::Forward) return spec.view.dtype == DataType::F64 ? 4 : 1;
    return (is_backward(spec.pass) ? 2 : 4) * words;
}

// A step's threads in the array that they load from, or else in the one that they store to.
Access access(const Tiles &tiles, const Step &step, const Extents &array, bool loading) {
    const Extents box = loading ? sizes(step.source) : step.tile;
    Access access;
    auto *stride = access.strides.begin();
    int64_t pitch = 1;
    for (const int axis : memory_order) {
        const int64_t alike = axis == 0 && loading ? step.phases : 1;
        if (axis == 0) *stride++ = {alike, 0};
        *stride++ = {ceil_div(step.count(axis), alike), (loading ? step.advance : step.tile)[axis] * pitch};
        const int lanes = axis != tiles.vector_axis ? 1 : loading ? step.load_width : step.store_width;
        if (access.skew == 0 && box[axis] > lanes) access.skew = lanes * pitch;
        pitch *= array[axis];
    }
    return access;
}

void add_step(Demand &demand, const KernelSpec &spec, const Schedule &s, const Tiles &tiles, const Step &step) {
    const bool first = &step == &tiles.steps.front();
    const bool last = &step == &tiles.steps.back();
    const bool gathers = sends_by_tap(spec);
    const bool trains = spec.pass == Pass::ForwardTraining;
    const double threads = real(step.threads()) / s.block_threads;
    const double rounds = tiles.steps.size() == 1 ? 1 : threads;
    const Work done = work(spec, step);
    const double loaded = real(volume(sizes(step.source)));
    const double stored = real(volume(step.tile));
    const Extents shared = sizes(tiles.shared);
    const bool xy = reads_xy(spec.view.op, spec.pass);
    const int element = element_bytes(spec.view.dtype);
    const int saved_bytes = xy ? element : position_bytes(spec.view.taps());  // Or y's.

    const Access in = access(tiles, step, first ? tiles.source : shared, true);
    const Transfer reading = first ? Transfer::Load : Transfer::Shared;
    add_accesses(demand, reading, rounds * loaded / step.load_width, in, first ? element : value_bytes(spec.view));
    if (gathers || (trains && !first))
        add_accesses(demand, reading, rounds * loaded / step.load_width, in, saved_bytes);
    const Access out = access(tiles, step, last ? tiles.result : shared, false);
    const Transfer writing = last ? Transfer::Store : Transfer::Shared;
    add_accesses(demand, writing, rounds * stored / step.store_width, out, last ? element : value_bytes(spec.view));
    if (xy) add_accesses(demand, Transfer::Load, real(volume(sizes(step.inputs))) / step.store_width, out, element);
    if (trains) add_accesses(demand, writing, rounds * stored / step.store_width, out, saved_bytes);

    const double keys = s.compare == Compare::Keys ? 3 * ((first ? loaded : 0) + (last ? stored : 0)) : 0;
    demand.instructions += rounds * (35 + loaded / 2 + keys + real(done.joins) * join_instructions(spec, s));
    const double registers = 24 + std::max(real(done.registers), std::min(loaded * (gathers ? 1.25 : 1), 64.0));
    demand.registers = std::max(demand.registers, registers);
    if (!first) {
        demand.waits += barrier_cycles * std::ceil(rounds);
        return;
    }
    // L1 serves what neighbours along the inner axes share. Each row of threads fetches its own halo from L2.
    const double fresh =
        real(std::min(step.source[0].size(), std::max<int64_t>(step.advance[0], 1))) / real(step.source[0].size());
    const double rows_in_block = std::max(s.block_threads / real(step.count(channel_axis) * step.count(0)), 1.0);
    const double halo = std::max(real(step.source[1].size() - step.advance[1]), 0.0) / real(step.source[1].size());
    demand.l2_bytes += rounds * loaded * element * fresh / real(step.phases) * (1 - halo * (1 - 1 / rows_in_block));
    const double batches =
        gathers && loops_over_rows(spec, step) ? real(step.source[1].size() * step.source[2].size()) / 4 : loaded / 64;
    demand.waits += load_cycles * std::ceil(rounds) * std::max(batches, 1.0);
}

Demand sliding(const KernelSpec &spec, const Schedule &s) {
    const Tiles tiles(spec, s);
    Demand demand{.shared_bytes = real(tiles.shared_bytes)};
    demand.blocks = tiles.steps.size() == 1 ? real(ceil_div(tiles.steps[0].threads(), s.block_threads))
                                            : real(tiles.blocks_per_group() * tiles.count(item_axis));
    for (const Step &step : tiles.steps) add_step(demand, spec, s, tiles, step);
    return demand;
}

Demand reduce(const KernelSpec &spec, const Schedule &s) {
    const bool rows = s.lanes == Lanes::Rows;
    const int64_t unroll = std::max(s.unroll, 1);
    const int64_t channels = rows ? 1 : s.vector_width;
    const int64_t side_by_side = s.block_threads / s.team;
    const double rounds = real(ceil_div(spec.view.windows[0].length * channels / s.vector_width, s.team * unroll));
    const double loads = rounds * real(unroll);
    const int64_t columns = std::min<int64_t>(spec.view.inner / channels, team_spacing(s));
    const Access in{{{{columns, channels},
                      {team_spacing(s) / columns, spec.view.item_inputs()},
                      {s.team, rows ? s.vector_width : spec.view.inner},
                      {rows ? side_by_side : 1, spec.view.item_inputs()}}}};

    Demand demand{.blocks = real(ceil_div(spec.view.outer * spec.view.inner / channels, side_by_side))};
    const int element = element_bytes(spec.view.dtype);
    add_accesses(demand, Transfer::Load, loads, in, element);
    if (is_backward(spec.pass)) add_accesses(demand, Transfer::Store, loads, in, element);
    // Memory is fetched in pairs of sectors, and a row's other columns are in other blocks.
    const int64_t together = columns * s.vector_width * element;
    const bool whole_rows = columns * channels == spec.view.inner;
    demand.l2_bytes += loads * real(whole_rows ? together : round_up(together, 2 * sector_bytes)) / real(columns);
    const double join = join_instructions(spec, s);
    const int shuffling = s.exchange == Exchange::Warp ? members_in_warp(s) : 1;
    const int sharing = s.team / shuffling;
    const double shuffles = std::log2(shuffling);
    const double in_turn = sharing <= 16 ? sharing - 1 : 16 + sharing / 16;
    // Only the warps that hold a team's first members read shared memory.
    const double reading = std::min(1.0, real(members_in_warp(s)) / s.team * (sharing <= 16 ? 1 : 2));
    const double exchanges = shuffles + (sharing == 1 ? 0 : in_turn * reading + 2);
    demand.instructions += 30 + rounds * 6 + loads * s.vector_width * (join + 0.5 + power_cost(spec.view)) +
                           exchanges * real(channels) * (2 * join + 2);
    demand.waits = rounds * load_cycles + (shuffles + in_turn) * 20 + (sharing == 1 ? 0 : 2 * barrier_cycles);
    demand.registers += real(unroll * s.vector_width + 2 * channels);
    return demand;
}

Demand broadcast(const KernelSpec &spec, const Schedule &s) {
    const int64_t unroll = std::max(s.unroll, 1);
    const int64_t vectors = spec.view.outer * spec.view.item_inputs() / s.vector_width;
    Demand demand{.blocks = real(ceil_div(vectors, s.block_threads * unroll)), .waits = load_cycles};
    add_accesses(demand, Transfer::Store, real(unroll), {{{{vectors, s.vector_width}}}},
                 element_bytes(spec.view.dtype));
    demand.instructions += 10 + real(unroll) * (14 + (2 + power_cost(spec.view)) * s.vector_width);
    demand.registers += real(unroll * s.vector_width);
    return demand;
}

}  // namespace

double estimated_cost(const KernelSpec &spec, const Schedule &s) {
    const Demand demand = s.algorithm == Algorithm::Reduce      ? reduce(spec, s)
                          : s.algorithm == Algorithm::Broadcast ? broadcast(spec, s)
                                                                : sliding(spec, s);
    const double threads = s.block_threads;
    const double resident = std::max(std::floor(std::min({32.0, 2048 / threads, 65536 / (threads * demand.registers),
                                                          (200 << 10) / (demand.shared_bytes + 1024)})),
                                     1.0);
    const double blocks = std::ceil(demand.blocks / multiprocessors);  // On the busiest multiprocessor.
    const double warps = blocks * threads / warp_threads;
    const int element = element_bytes(spec.view.dtype);
    const int each = reads_xy(spec.view.op, spec.pass) ? 2 * element : element;
    const int saved = uses_saved(spec.view.op, spec.pass) ? position_bytes(spec.view.taps()) : 0;
    const int64_t item_bytes = spec.view.item_inputs() * each + spec.view.item_outputs() * (each + saved);

    // Where the other roofs are too low to decide, wide accesses and simple kernels are the safer guess.
    const double doubt = 1 + 0.32 / (s.vector_width * element) + (s.algorithm == Algorithm::Staged ? 0.02 : 0);

    const std::array roofs{
        doubt * real(spec.view.outer) * real(item_bytes) / memory_bytes_per_cycle,
        blocks * threads * demand.l2_bytes / l2_bytes_per_cycle,
        warps * demand.l1_cycles,
        warps * demand.instructions / warp_instructions_per_cycle,
        std::max(blocks / resident, 1.0) * (block_cycles + demand.waits + 2 * demand.instructions),
        demand.blocks,  // The device starts one in each cycle.
    };
    // Roofs overlap imperfectly, so the lower ones count for something too, which also settles ties.
    double cubes = 0;
    for (const double cycles : roofs) cubes += cycles * cycles * cycles;
    return std::cbrt(cubes) / cycles_per_microsecond;
}

}  // namespace pooltune::internal::gpu
