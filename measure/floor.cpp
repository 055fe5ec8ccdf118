#include "measure/floor.h"

#include <cstring>

#include "measure/floor_vectors.h"
#include "runtime/dispatch.h"

namespace pooltune::internal {
namespace {

constexpr int64_t line_bytes = 64;
constexpr int64_t unit_lines = 64;  // Of all tensors together. Few enough that reads and writes overlap.

enum class Stores { Plain, NonTemporal, Memset };

// One tensor, spread evenly over the units.
struct Stream {
    int64_t lines;
    double lines_per_unit;
    bool written;

    int64_t first_line(int64_t unit) const {
        return std::min(lines, static_cast<int64_t>(static_cast<double>(unit) * lines_per_unit));
    }
};

class FloorKernel final : public Kernel {
public:
    FloorKernel(const OperandBytes &bytes, Pass pass, Stores stores)
        : units_(ceil_div(static_cast<int64_t>(bytes.total()), unit_lines * line_bytes)),
          source_(spread(bytes.source, false)),
          result_(spread(bytes.result, true)),
          saved_(spread(bytes.saved, pass == Pass::ForwardTraining)),
          x_(spread(bytes.x, false)),
          y_(spread(bytes.y, false)),
          stores_(stores) {}

    int64_t units() const override { return units_; }
    std::string describe() const override { return "streaming floor"; }

    void run(const Tensors &tensors, Range units, std::byte * /*scratch*/) const noexcept override {
#if defined(__x86_64__)
        if (has_avx512(target_)) return move_avx512(tensors, units);
        return has_avx2(target_) ? move_avx2(tensors, units) : move<Sse2>(tensors, units);
#else
        move<Neon>(tensors, units);
#endif
    }

private:
    // The half line makes the last unit end at the last line, however the division rounds.
    Stream spread(size_t bytes, bool written) const {
        const int64_t lines = ceil_div(static_cast<int64_t>(bytes), line_bytes);
        return {lines, (static_cast<double>(lines) + 0.5) / static_cast<double>(units_), written};
    }

#if defined(__x86_64__)
    [[gnu::target("avx2"), gnu::flatten]] void move_avx2(const Tensors &tensors, Range units) const {
        move<Avx2>(tensors, units);
    }
    [[gnu::target("avx512f"), gnu::flatten]] void move_avx512(const Tensors &tensors, Range units) const {
        move<Avx512>(tensors, units);
    }
#endif

    template <class Isa>
    void move(const Tensors &tensors, Range units) const {
        const int64_t step = stores_ == Stores::Memset ? units.size() : 1;  // memset is at its best on long runs.
        for (int64_t unit = units.begin; unit < units.end; unit += step) {
            move<Isa>(const_cast<std::byte *>(tensors.source), source_, {unit, unit + step});
            move<Isa>(tensors.saved, saved_, {unit, unit + step});
            if (x_.lines > 0) {
                move<Isa>(const_cast<std::byte *>(tensors.x), x_, {unit, unit + step});
                move<Isa>(const_cast<std::byte *>(tensors.y), y_, {unit, unit + step});
            }
            move<Isa>(tensors.result, result_, {unit, unit + step});
        }
        if (stores_ == Stores::NonTemporal) finish_streaming();
    }

    template <class Isa>
    void move(std::byte *tensor, const Stream &stream, Range units) const {
        using Vector = typename Isa::Vector;
        auto *at = reinterpret_cast<Vector *>(tensor + stream.first_line(units.begin) * line_bytes);
        auto *const end = reinterpret_cast<Vector *>(tensor + stream.first_line(units.end) * line_bytes);
        if (!stream.written) {
#pragma GCC unroll 4
            for (; at != end; at++) Isa::load(at);
        } else if (stores_ == Stores::Plain) {
#pragma GCC unroll 4
            for (; at != end; at++) Isa::store(at);
        } else if (stores_ == Stores::NonTemporal) {
            for (; at != end; at++) Isa::stream(at);
        } else {
            std::memset(at, 0, (end - at) * sizeof(Vector));
        }
    }

    int64_t units_;
    Stream source_, result_, saved_, x_, y_;
    Stores stores_;
    [[maybe_unused]] Target target_ = host_target();
};

}  // namespace

std::vector<TimedCall> floor_candidates(TimingTensors &tensors, int threads) {
    std::vector<TimedCall> candidates;
    const auto pool = std::make_shared<ThreadPool>();
    const auto add = [&](Stores stores, int workers) {
        candidates.push_back(
            {.run = [&tensors, pool, workers, kernel = FloorKernel(tensors.bytes(), tensors.pass(), stores)] {
                const Operands operands = tensors.next();
                dispatch(kernel,
                         {operands.source.data(), operands.result.data(), operands.saved.data(), operands.x.data(),
                          operands.y.data()},
                         workers, nullptr, POOLTUNE_CALL_INIT, *pool);
            }});
    };
    // Beyond this, one thread is never the fastest, and trying it would take the most time.
    const bool small = tensors.bytes().total() - tensors.bytes().saved < size_t{1} << 20;
    for (const Stores stores : {Stores::Plain, Stores::NonTemporal, Stores::Memset}) {
        add(stores, threads);
        if (small && threads > 1) add(stores, 1);
    }
    return candidates;
}

TimedCall streaming_floor(TimingTensors &tensors, int threads) {
    const std::vector<TimedCall> candidates = floor_candidates(tensors, threads);
    return candidates[fastest_call(candidates)];
}

}  // namespace pooltune::internal
