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

Expr power_of_two(const Expr &bits) {
    return simplify(1 << cast<uint32_t>(bits));
}

// Each thread reduces every n-th vector of its column, and then the team joins what its members found.
class Reduction {
public:
    Reduction(const GlobalPooling &pooling, const Team &team, Expr vectors)
        : p_(pooling),
          team_(team),
          reducer_(reducer_for(pooling.op, pooling.pass)),
          size_(power_of_two(team.size_bits)),
          spacing_(power_of_two(team.spacing_bits)),
          teams_(simplify(pooling.threads >> cast<uint32_t>(team.size_bits))),
          vectors_(std::move(vectors)),
          // A warp's lanes must be an axis of their own, so the block is then a row for each team.
          row_threads_(team.in_warp ? static_cast<int>(*as_const_int(size_)) : pooling.threads),
          out_({{0, pooling.channels},
                {0, row_threads_},
                {0, pooling.threads / row_threads_},
                {0, (vectors_ - 1) / teams_ + 1}}) {}

    void define() {
        const Func own = own_part();
        const Partial all = (team_.in_warp ? join_in_warp(own) : join_in_shared(own))(args_);
        Func finished("finished");
        finished(args_) = reducer_ == Reducer::Argmax
                              ? Halide::Tuple(all.value, cast(p_.result.types()[1], all.position))
                              : Halide::Tuple(reducer_ == Reducer::Sum ? all.value * p_.share : all.value);
        if (!team_.in_warp) hold(finished, at_store_);

        // One test for both, or Halide would move the second around the shuffles, which need whole warps.
        const Expr thread = out_[1] + out_[2] * row_threads_;
        out_.where(below(vector(thread, out_[3]), select(member(thread) == 0, vectors_, 0)));
        Func result = p_.result;
        result(element(vector(thread, out_[3]), p_.channels, out_[0])) = finished(out_[0], out_[1], out_[2], out_[3]);
        Halide::Stage stage = store_from_threads(result, out_, p_.channels, 0, 2).gpu_blocks(out_[3]);
        team_.in_warp ? stage.gpu_lanes(out_[1]) : stage.gpu_threads(out_[1]);
        at_store_.set({result, out_[1]});
        at_row_.set({result, out_[2]});
        at_block_.set({result, out_[3]});
        align(p_.source, p_.width());
        align(result, p_.channels);
    }

private:
    Expr member(const Expr &thread) const { return (thread >> cast<uint32_t>(team_.spacing_bits)) & (size_ - 1); }

    Expr vector(const Expr &thread, const Expr &block) const {
        const Expr above = thread >> cast<uint32_t>(team_.spacing_bits + team_.size_bits);
        return block * teams_ + above * spacing_ + (thread & (spacing_ - 1));
    }

    void hold(Func func, const Halide::LoopLevel &level) const {
        func.compute_at(level).store_in(MemoryType::Register).bound(channel_, 0, p_.channels).unroll(channel_);
        if (func.has_update_definition()) func.update().unroll(channel_).never_partition_all();
    }

    Func own_part() {
        const Var lane("lane"), step("step"), round("round");
        const Expr thread = thread_ + row_ * row_threads_;
        const Expr mine = min(vector(thread, block_), vectors_ - 1);
        const Expr cells = p_.cells.value;
        const Expr per_round = simplify(size_ * p_.unroll);
        const bool exact = can_prove(cells % per_round == 0);
        const auto cell = [&](const Expr &r, const Expr &s) { return r * per_round + s * size_ + member(thread); };

        Func loaded("loaded");
        const Expr row =
            p_.columns.quotient(mine) * cells + (exact ? cell(round, step) : min(cell(round, step), cells - 1));
        loaded(lane, step, round, thread_, row_, block_) =
            read(p_.source, row, p_.columns.value, p_.columns.remainder(mine), p_.width(), lane);

        const Expr count = simplify((cells - 1) / per_round + 1);
        const RDom rounds(0, count);
        std::vector<Partial> taps;
        for (int s = 0; s < p_.unroll; s++) {
            for (int i = 0; i < p_.run; i++) {
                const Expr value = loaded(channel_ + i, s, rounds, thread_, row_, block_);
                taps.emplace_back(exact ? value : select(cell(rounds, s) < cells, value, identity(reducer_)),
                                  reducer_ == Reducer::Argmax ? cell(rounds, s) * p_.run + i : Expr());
            }
        }
        const Running running{reducer_, !can_prove(count <= plain_sum_rounds)};
        Func state("state"), own("own");
        state(args_) = running.start(member(thread) * p_.run);
        state(args_) = running.absorb(state(args_), join(reducer_, taps));
        own(args_) = running.result(state(args_)).tuple();

        hold(state, at_own_);
        state.update().reorder(channel_, rounds);
        loaded.compute_at(state, rounds).store_in(MemoryType::Register).bound(lane, 0, p_.width()).unroll(step);
        if (p_.width() > 1) loaded.vectorize(lane);
        return own;
    }

    Func join_in_warp(const Func &own) {
        Func level = own;
        at_own_.set({level, thread_});
        for (int half = row_threads_ / 2;; half /= 2) {
            level.compute_at(at_row_).store_in(MemoryType::Register).bound(thread_, 0, row_threads_).gpu_lanes(thread_);
            if (half == 0) return level;
            // Without the remainder, Halide 21 silently emits the wrong shuffles.
            const Partial other = level(channel_, (thread_ + half) % row_threads_, row_, block_);
            Func next("level");
            next(args_) = join_unordered(reducer_, level(args_), other).tuple();
            level = next;
        }
    }

    Func join_in_shared(const Func &own) {
        if (can_prove(size_ == 1)) {
            at_own_.set(at_store_);
            return own;
        }
        at_own_.set({own, thread_});
        Func level = share(own);
        if (!can_prove(size_ <= fan)) {
            Func fewer("fewer");
            fewer(args_) = join_members(level, max(size_ / fan, 1), fan, {fewer, thread_})(args_);
            level = share(fewer);
        }
        return join_members(level, min(size_, fan), 1, at_store_);
    }

    Func share(Func level) const {
        level.compute_at(at_block_).store_in(MemoryType::GPUShared).reorder_storage(thread_, channel_);
        level.bound(thread_, 0, p_.threads).bound(channel_, 0, p_.channels).unroll(channel_).gpu_threads(thread_);
        level.reorder(channel_, row_, thread_);
        return level;
    }

    // The first `apart` members of each team join `count` partials each, their own included.
    Func join_members(const Func &level, const Expr &count, int apart, const Halide::LoopLevel &where) const {
        RDom others(1, simplify(count - 1));
        others.where(below(member(thread_), apart));
        const Expr other = (thread_ + others * apart * spacing_) & (p_.threads - 1);
        Func joined("joined");
        joined(args_) = level(args_);
        joined(args_) = join_unordered(reducer_, joined(args_), level(channel_, other, row_, block_)).tuple();
        hold(joined, where);
        joined.update().reorder(channel_, others);
        if (can_prove(count <= fan) && as_const_int(simplify(count))) joined.update().unroll(others);
        return joined;
    }

    const GlobalPooling &p_;
    const Team &team_;
    Reducer reducer_;
    Expr size_, spacing_, teams_, vectors_;
    int row_threads_;
    RDom out_;
    Var channel_{"channel"}, thread_{"thread"}, row_{"row"}, block_{"block"};
    std::vector<Var> args_{channel_, thread_, row_, block_};
    Halide::LoopLevel at_own_, at_store_, at_row_, at_block_;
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
