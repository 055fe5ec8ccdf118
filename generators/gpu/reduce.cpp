#include "generators/gpu/global.h"

#include "generators/gpu/running.h"

namespace pooltune::internal::gpu {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::Func;
using Halide::MemoryType;
using Halide::RDom;
using Halide::Var;
using Halide::Internal::as_const_int;
using Halide::Internal::can_prove;
using Halide::Internal::simplify;

constexpr int plain_sum_rounds = 48;  // With the trees before and after, a sum's error stays under 1e-5.
constexpr int fan = 16;               // How many partials a team's first thread joins at the end.
constexpr int warp_bits = 5;

Expr power_of_two(const Expr &bits) {
    return simplify(1 << cast<uint32_t>(bits));
}

// `value` in the thread whose number differs by the bit `distance`. Halide 21's own shuffles, through gpu_lanes, read
// the wrong lanes when a warp holds several teams.
Expr shuffled(const Expr &value, int distance) {
    using Halide::Internal::Call;
    if (value.type().bits() == 64) {
        const Expr bits = Halide::reinterpret<uint64_t>(value);
        const auto half = [&](int shift) {
            return cast<uint64_t>(shuffled(cast<uint32_t>(bits >> shift), distance)) << shift;
        };
        return reinterpret(value.type(), half(0) | half(32));
    }
    constexpr int all_lanes = -1, last_lane = 31;
    return Call::make(value.type(),
                      value.type().is_float() ? "llvm.nvvm.shfl.sync.bfly.f32" : "llvm.nvvm.shfl.sync.bfly.i32",
                      {all_lanes, value, distance, last_lane}, Call::PureExtern);
}

// `size` threads, `spacing` apart.
struct Members {
    explicit Members(const Expr &size_bits, const Expr &spacing_bits)
        : spacing_bits(spacing_bits), size(power_of_two(size_bits)), spacing(power_of_two(spacing_bits)) {}

    Expr number(const Expr &thread) const { return (thread >> cast<uint32_t>(spacing_bits)) & (size - 1); }

    Expr spacing_bits, size, spacing;
};

// Each thread reduces every n-th vector of its column, and then the team joins what its members found.
class Reduction {
public:
    Reduction(const GlobalPooling &pooling, const Team &team, Expr vectors)
        : p_(pooling),
          team_(team),
          a_(pooling.arithmetic),
          counts_ties_(a_.pass == Pass::BackwardFromXY),
          reducer_(counts_ties_ && a_.ties == Ties::First ? Reducer::GpuMax : a_.reducer),
          members_(team.size_bits, team.spacing_bits),
          teams_(simplify(pooling.threads >> cast<uint32_t>(team.size_bits))),
          vectors_(std::move(vectors)),
          per_round_(simplify(members_.size * p_.unroll)),
          rounds_(simplify((p_.cells.value - 1) / per_round_ + 1)),
          exact_(can_prove(p_.cells.value % per_round_ == 0)) {}

    void define() {
        Func partial = own_part();
        const int bits = shuffled_bits();
        for (int bit = 0; bit < bits; bit++) partial = join_in_warp(partial, bit);
        const Members rest(team_.size_bits - bits, team_.spacing_bits + bits);
        const bool is_joined = can_prove(rest.size == 1);
        const Partial all = (is_joined ? partial : join_in_shared(partial, rest))(args_);
        counts_ties_ ? store_gradient(all.value) : store_result(all);
        if (is_joined) at_own_.set(at_end_);
    }

private:
    Expr vector(const Expr &thread, const Expr &block) const {
        const Expr above = thread >> cast<uint32_t>(team_.spacing_bits + team_.size_bits);
        return block * teams_ + above * members_.spacing + (thread & (members_.spacing - 1));
    }

    // Threads past the end work on the last vector, and store nothing.
    Expr own_vector() const { return min(vector(thread_, block_), vectors_ - 1); }
    Expr blocks() const { return (vectors_ - 1) / teams_ + 1; }

    Expr cell(const Expr &round, const Expr &step, const Expr &thread) const {
        return round * per_round_ + step * members_.size + members_.number(thread);
    }

    Expr nearest_cell(const Expr &round, const Expr &step) const {
        return exact_ ? cell(round, step, thread_) : min(cell(round, step, thread_), p_.cells.value - 1);
    }

    // The number of the vector in x at `cell`, for the one in y that is `vector`.
    Expr input_vector(const Expr &vector, const Expr &cell) const {
        return (p_.columns.quotient(vector) * p_.cells.value + cell) * p_.columns.value + p_.columns.remainder(vector);
    }

    // A thread's x in one round, over (lane, step, round, thread, block).
    Func load_inputs(const Halide::LoopLevel &each_round) const {
        const Halide::ImageParam &tensor = counts_ties_ ? p_.x : p_.source;
        const Expr at = nearest_cell(round_, step_);
        Func loaded("loaded");
        loaded(lane_, step_, round_, thread_, block_) =
            p_.tap ? p_.tap(own_vector(), at).value
                   : tensor(element(input_vector(own_vector(), at), p_.width(), lane_));
        loaded.compute_at(each_round).store_in(MemoryType::Register).bound(step_, 0, p_.unroll).unroll(step_);
        vectorize_lanes(loaded, lane_, p_.width());
        align(tensor, p_.width());
        return loaded;
    }

    // A thread's y or dy.
    Expr load_output(const Halide::ImageParam &tensor, const Expr &channel, const Halide::LoopLevel &level) const {
        Func loaded("output");
        loaded(args_) = tensor(element(own_vector(), p_.channels, channel_));
        vectorize_lanes(loaded.compute_at(level).store_in(MemoryType::Register), channel_, p_.channels);
        align(tensor, p_.channels);
        return a_.load(loaded(channel, thread_, block_));
    }

    void store_result(const Partial &all) {
        RDom out({{0, p_.channels}, {0, p_.threads}, {0, blocks()}});
        at_end_.set({p_.result, out.y});
        at_block_.set({p_.result, out.z});
        const Expr value = a_.store(a_.finish(all.value, p_.divisor(own_vector())));
        Func finished("finished");
        finished(args_) = Partial(value, all.position.defined() ? cast(p_.saved.type(), all.position) : Expr()).tuple();
        hold(finished, at_end_);

        // Halide skips the stages of a thread that stores nothing, but shuffles need every thread. A test that is a
        // stage too hides from it.
        Func stores("stores");
        stores(args_) = members_.number(thread_) == 0 && below(vector(thread_, block_), vectors_);
        if (shuffled_bits() > 0) stores.compute_at(at_end_).store_in(MemoryType::Register);
        out.where(stores(0, out.y, out.z));
        Func result = p_.result;
        result(element(vector(out.y, out.z), p_.channels, out.x)) = finished(out.x, out.y, out.z);
        store_from_threads(result, out, p_.channels, 0, 1).gpu_blocks(out.z);
        align(result, p_.channels);
    }

    // The first member tells the others the tally, and each writes the cells that it read.
    void store_gradient(const Expr &tally) {
        RDom out({{0, p_.width()}, {0, p_.unroll}, {0, rounds_}, {0, p_.threads}, {0, blocks()}});
        const Halide::LoopLevel each_round(p_.result, out[2]), each_thread(p_.result, out[3]);
        Func told("told"), gradient("gradient");
        told(args_) = tally;
        at_end_.set({told, thread_});
        at_block_.set({p_.result, out[4]});
        share(told);

        const Expr channel = lane_ % p_.channels;
        const Expr leader = clamp(thread_ - members_.number(thread_) * members_.spacing, 0, p_.threads - 1);
        const Expr all = told(channel, leader, block_);
        const Expr dy = load_output(p_.source, channel, each_thread);
        const std::vector<Var> args{lane_, step_, round_, thread_, block_};
        gradient(args) =
            a_.store(a_.ties == Ties::First
                         ? select(all == -(cell(round_, step_, thread_) * p_.run + lane_ % p_.run), dy, a_.nothing())
                         : a_.sent(a_.load(load_inputs(each_round)(args)), load_output(p_.y, channel, each_thread),
                                   dy / cast(a_.type, all)));
        gradient.compute_at(each_round).store_in(MemoryType::Register);
        gradient.bound(lane_, 0, p_.width()).bound(step_, 0, p_.unroll).unroll(lane_).unroll(step_);

        const Expr at = cell(out[2], out[1], out[3]);
        out.where(below(vector(out[3], out[4]), vectors_));
        if (!exact_) out.where(below(at, p_.cells.value));
        Func result = p_.result;
        result(element(input_vector(vector(out[3], out[4]), at), p_.width(), out[0])) =
            gradient(out[0], out[1], out[2], out[3], out[4]);
        store_from_threads(result, out, p_.width(), 1, 3).gpu_blocks(out[4]);
        align(result, p_.width());
    }

    // How many of the low bits of a member's number are settled within its warp.
    int shuffled_bits() const {
        if (!team_.shuffles) return 0;
        return static_cast<int>(*as_const_int(simplify(clamp(warp_bits - team_.spacing_bits, 0, team_.size_bits))));
    }

    void hold(Func func, const Halide::LoopLevel &level) const {
        func.compute_at(level).store_in(MemoryType::Register).bound(channel_, 0, p_.channels).unroll(channel_);
        if (func.has_update_definition()) func.update().unroll(channel_).never_partition_all();
    }

    // A tally of ties is how many cells won, or minus the position of the first.
    Func own_part() {
        const RDom rounds(0, rounds_);
        Func state("state"), own("own");
        const Func loaded = load_inputs({state, rounds.x});
        const Expr y = counts_ties_ ? load_output(p_.y, channel_, at_own_) : Expr();
        const Running running{reducer_, counts_ties_ ? Halide::Int(32) : a_.type,
                              cast<bool>(can_prove(rounds_ <= plain_sum_rounds) ? 0 : 1)};
        const Expr nothing = identity(reducer_, running.type);
        std::vector<Partial> taps;
        for (int s = 0; s < p_.unroll; s++) {
            Expr is_real = exact_ ? cast<bool>(1) : cell(rounds, s, thread_) < p_.cells.value;
            if (p_.tap) is_real = is_real && p_.tap(own_vector(), nearest_cell(rounds, s)).is_real;
            for (int i = 0; i < p_.run; i++) {
                const Expr x = a_.load(loaded(channel_ + i, s, rounds, thread_, block_));
                const Expr position = cell(rounds, s, thread_) * p_.run + i;
                const Expr term = counts_ties_
                                      ? select(is_winner(x, y), reducer_ == Reducer::Sum ? Expr(1) : -position, nothing)
                                      : a_.term(x);
                // Real taps stand in for the others, which only a sum or a position would notice.
                taps.emplace_back(reducer_ == Reducer::GpuMax ? term : select(is_real, term, nothing),
                                  reducer_ == Reducer::Argmax ? position : Expr());
            }
        }
        state(args_) = running.start(members_.number(thread_) * p_.run);
        state(args_) = running.absorb(state(args_), join(reducer_, taps));
        own(args_) = running.result(state(args_)).tuple();
        hold(state, at_own_);
        state.update().reorder(channel_, rounds);
        return own;
    }

    // Members whose numbers differ in `bit` both end up with what they have between them.
    Func join_in_warp(const Func &partial, int bit) const {
        const int distance = static_cast<int>(*as_const_int(members_.spacing)) << bit;
        const Partial own = partial(args_);
        Func other("other"), both("both"), joined("joined");
        other(args_) =
            Partial(shuffled(own.value, distance), own.position.defined() ? shuffled(own.position, distance) : Expr())
                .tuple();
        both(args_) = join_unordered(reducer_, own, other(args_)).tuple();
        joined(args_) = both(args_);
        for (const Func &func : {other, both}) hold(func, at_own_);
        return joined;
    }

    Func join_in_shared(const Func &own, const Members &members) {
        at_own_.set({own, thread_});
        Func level = share(own);
        if (!can_prove(members.size <= fan)) {
            Func fewer("fewer");
            fewer(args_) = join_members(level, members, max(members.size / fan, 1), fan, {fewer, thread_})(args_);
            level = share(fewer);
        }
        return join_members(level, members, min(members.size, fan), 1, at_end_);
    }

    Func share(Func level) const {
        level.compute_at(at_block_).store_in(MemoryType::GPUShared).reorder_storage(thread_, channel_);
        level.bound(thread_, 0, p_.threads).bound(channel_, 0, p_.channels).unroll(channel_).gpu_threads(thread_);
        return level;
    }

    // The first `apart` members of each team join `count` partials each, their own included.
    Func join_members(const Func &level, const Members &members, const Expr &count, int apart,
                      const Halide::LoopLevel &where) const {
        RDom others(1, simplify(count - 1));
        others.where(below(members.number(thread_), apart));
        const Expr other = (thread_ + others * apart * members.spacing) & (p_.threads - 1);
        Func joined("joined");
        joined(args_) = level(args_);
        joined(args_) = join_unordered(reducer_, joined(args_), level(channel_, other, block_)).tuple();
        hold(joined, where);
        joined.update().reorder(channel_, others);
        if (can_prove(count <= fan) && as_const_int(simplify(count))) joined.update().unroll(others);
        return joined;
    }

    const GlobalPooling &p_;
    const Team &team_;
    const Arithmetic &a_;
    bool counts_ties_;
    Reducer reducer_;
    Members members_;
    Expr teams_, vectors_, per_round_, rounds_;
    bool exact_;  // Whether every round is full.
    Var channel_{"channel"}, thread_{"thread"}, block_{"block"}, lane_{"lane"}, step_{"step"}, round_{"round"};
    std::vector<Var> args_{channel_, thread_, block_};
    // Where a thread reduces its own part, where a team's first member has joined them all, and the block.
    Halide::LoopLevel at_own_, at_end_, at_block_;
};

}  // namespace

void reduce(const GlobalPooling &pooling, const Team &team, const Expr &vectors) {
    Reduction(pooling, team, vectors).define();
}

}  // namespace pooltune::internal::gpu
