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
          reducer_(gpu_reducer_for(pooling.op, pooling.pass)),
          members_(team.size_bits, team.spacing_bits),
          teams_(simplify(pooling.threads >> cast<uint32_t>(team.size_bits))),
          vectors_(std::move(vectors)),
          out_({{0, pooling.channels}, {0, pooling.threads}, {0, (vectors_ - 1) / teams_ + 1}}),
          at_store_(pooling.result, out_.y),
          at_block_(pooling.result, out_.z) {}

    void define() {
        Func partial = own_part();
        const int bits = shuffled_bits();
        for (int bit = 0; bit < bits; bit++) partial = join_in_warp(partial, bit);
        const Partial all = join_in_shared(partial, Members(team_.size_bits - bits, team_.spacing_bits + bits))(args_);
        Func finished("finished");
        finished(args_) = reducer_ == Reducer::Argmax
                              ? Halide::Tuple(all.value, cast(p_.result.types()[1], all.position))
                              : Halide::Tuple(reducer_ == Reducer::Sum ? all.value * p_.share : all.value);
        hold(finished, at_store_);

        // Halide skips the stages of a thread that stores nothing, but shuffles need every thread. A test that is a
        // stage too hides from it.
        Func stores("stores");
        stores(args_) = members_.number(thread_) == 0 && below(vector(thread_, block_), vectors_);
        if (bits > 0) stores.compute_at(at_store_).store_in(MemoryType::Register);
        out_.where(stores(0, out_.y, out_.z));
        Func result = p_.result;
        result(element(vector(out_.y, out_.z), p_.channels, out_.x)) = finished(out_.x, out_.y, out_.z);
        store_from_threads(result, out_, p_.channels, 0, 1).gpu_blocks(out_.z);
        align(p_.source, p_.width());
        align(result, p_.channels);
    }

private:
    Expr vector(const Expr &thread, const Expr &block) const {
        const Expr above = thread >> cast<uint32_t>(team_.spacing_bits + team_.size_bits);
        return block * teams_ + above * members_.spacing + (thread & (members_.spacing - 1));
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

    Func own_part() {
        const Var lane("lane"), step("step"), round("round");
        const Expr mine = min(vector(thread_, block_), vectors_ - 1);
        const Expr member = members_.number(thread_);
        const Expr cells = p_.cells.value;
        const Expr per_round = simplify(members_.size * p_.unroll);
        const bool exact = can_prove(cells % per_round == 0);
        const auto cell = [&](const Expr &r, const Expr &s) { return r * per_round + s * members_.size + member; };

        Func loaded("loaded");
        const Expr row =
            p_.columns.quotient(mine) * cells + (exact ? cell(round, step) : min(cell(round, step), cells - 1));
        loaded(lane, step, round, thread_, block_) =
            read(p_.source, row, p_.columns.value, p_.columns.remainder(mine), p_.width(), lane);

        const Expr count = simplify((cells - 1) / per_round + 1);
        const RDom rounds(0, count);
        std::vector<Partial> taps;
        for (int s = 0; s < p_.unroll; s++) {
            for (int i = 0; i < p_.run; i++) {
                const Expr value = loaded(channel_ + i, s, rounds, thread_, block_);
                // The last vector stands in for those past the end, which only a sum or a position would notice.
                const bool harmless = exact || reducer_ == Reducer::GpuMax;
                taps.emplace_back(harmless ? value : select(cell(rounds, s) < cells, value, identity(reducer_)),
                                  reducer_ == Reducer::Argmax ? cell(rounds, s) * p_.run + i : Expr());
            }
        }
        const Running running{reducer_, !can_prove(count <= plain_sum_rounds)};
        Func state("state"), own("own");
        state(args_) = running.start(member * p_.run);
        state(args_) = running.absorb(state(args_), join(reducer_, taps));
        own(args_) = running.result(state(args_)).tuple();

        hold(state, at_own_);
        state.update().reorder(channel_, rounds);
        loaded.compute_at(state, rounds).store_in(MemoryType::Register).bound(lane, 0, p_.width()).unroll(step);
        if (p_.width() > 1) loaded.vectorize(lane);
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
        if (can_prove(members.size == 1)) {
            at_own_.set(at_store_);
            return own;
        }
        at_own_.set({own, thread_});
        Func level = share(own);
        if (!can_prove(members.size <= fan)) {
            Func fewer("fewer");
            fewer(args_) = join_members(level, members, max(members.size / fan, 1), fan, {fewer, thread_})(args_);
            level = share(fewer);
        }
        return join_members(level, members, min(members.size, fan), 1, at_store_);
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
    Reducer reducer_;
    Members members_;
    Expr teams_, vectors_;
    RDom out_;
    Var channel_{"channel"}, thread_{"thread"}, block_{"block"};
    std::vector<Var> args_{channel_, thread_, block_};
    Halide::LoopLevel at_own_, at_store_, at_block_;
};

}  // namespace

void reduce(const GlobalPooling &pooling, const Team &team, const Expr &vectors) {
    Reduction(pooling, team, vectors).define();
}

void broadcast(const GlobalPooling &p, const Expr &vectors, const Expr &first_cell) {
    const Var lane("lane"), step("step"), thread("thread"), block("block");
    const std::vector<Var> args{lane, step, thread, block};
    const auto vector = [&](const Expr &s, const Expr &t, const Expr &b) { return (b * p.unroll + s) * p.threads + t; };
    const Expr mine = min(vector(step, thread, block), vectors - 1);
    const Expr row = p.columns.quotient(mine) + first_cell;
    const auto load = [&](const Halide::ImageParam &tensor) {
        return read(tensor, p.cells.quotient(row), p.columns.value, p.columns.remainder(mine), p.channels, lane);
    };
    Func loaded("loaded"), gradient("gradient");
    loaded(args) = p.op == Op::Max ? Halide::Tuple(load(p.source), load(p.saved)) : Halide::Tuple(load(p.source));
    const Partial output = loaded(lane % p.channels, step, thread, block);
    const Expr cell = p.cells.remainder(row) * p.run + lane % p.run;
    gradient(args) =
        p.op == Op::Max ? select(cast<int>(output.position) == cell, output.value, 0.0f) : output.value * p.share;

    RDom r({{0, p.width()}, {0, p.unroll}, {0, p.threads}, {0, (vectors - 1) / (p.threads * p.unroll) + 1}});
    r.where(below(vector(r[1], r[2], r[3]), vectors));
    Func result = p.result;
    result(element(vector(r[1], r[2], r[3]), p.width(), r[0])) = gradient(r[0], r[1], r[2], r[3]);
    store_from_threads(result, r, p.width(), 1, 2).gpu_blocks(r[3]);
    for (Func func : {loaded, gradient})
        func.compute_at(result, r[2]).store_in(MemoryType::Register).bound(step, 0, p.unroll).unroll(step);
    gradient.bound(lane, 0, p.width()).unroll(lane);
    if (p.channels > 1) loaded.bound(lane, 0, p.channels).vectorize(lane);
    align(p.source, p.channels);
    align(p.saved, p.channels);
    align(result, p.width());
}

}  // namespace pooltune::internal::gpu
