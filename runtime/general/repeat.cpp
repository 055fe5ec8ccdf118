// The gradient of an average whose windows do not overlap, in planes. Each cell then gets one window's share or
// nothing, so dy is scaled once, and rows of dx are shuffles of its bytes, whatever the type and the window's size.
#include <cstring>
#include <numeric>

#include "runtime/general/axis.h"
#include "runtime/general/code.h"
#include "runtime/general/forms.h"
#include "runtime/indices/lanes.h"

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

namespace pooltune::internal::general {
namespace {

constexpr int64_t piece_bytes = 32, source_bytes = 16;
constexpr int64_t group_pieces = 4, max_pieces = 256;
constexpr int64_t unit_bytes = 32 << 10;
constexpr int64_t prefetch_bytes = 2048;
constexpr uint8_t no_byte = 0x80;

// Some bytes of a row of dx. Each is one of the source_bytes from `source` on in a row of shares, or no_byte for 0.
struct Piece {
    std::array<uint8_t, piece_bytes> bytes;
    int32_t source;
};

using Bytes = Vector<uint8_t, piece_bytes>;

#if defined(__x86_64__)
[[gnu::target("avx2")]] inline void shuffle(Bytes &to, const std::byte *shares, const Piece &piece) {
    const __m128i source = _mm_loadu_si128(reinterpret_cast<const __m128i *>(shares + piece.source));
    const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i *>(piece.bytes.data()));
    to = reinterpret_cast<Bytes>(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(source), bytes));
}
#else
inline void shuffle(Bytes &to, const std::byte *shares, const Piece &piece) {
    const uint8x16_t source = vld1q_u8(reinterpret_cast<const uint8_t *>(shares + piece.source));
    const std::array halves{vqtbl1q_u8(source, vld1q_u8(piece.bytes.data())),
                            vqtbl1q_u8(source, vld1q_u8(piece.bytes.data() + source_bytes))};
    load(to, halves.data());
}
#endif

// Walks along an axis, and knows the window that it is in or has last left.
class Cursor {
public:
    Cursor(const Window &w, int64_t cell)
        : outputs_(w.outputs),
          kernel_(w.kernel),
          stride_(std::max(w.stride, w.kernel)),
          output_((cell + w.pad_begin) / stride_),
          tap_((cell + w.pad_begin) % stride_) {}

    int64_t output() const { return std::min(output_, outputs_ - 1); }
    bool is_in_window() const { return output_ < outputs_ && tap_ < kernel_; }
    // How many cells from here on are in the same window, or in the same gap.
    int64_t alike() const { return (is_in_window() ? kernel_ : stride_) - tap_; }
    // By at most alike().
    void advance(int64_t cells) {
        if ((tap_ += cells) < stride_) return;
        tap_ = 0;
        output_++;
    }

private:
    int64_t outputs_, kernel_, stride_, output_, tap_;
};

bool is_disjoint(const Window &w) {
    return !w.adaptive && w.dilation == 1 && (w.kernel <= w.stride || w.outputs == 1);
}

// Whole groups, of which no piece passes the end of the row. Empty if some piece needs shares that lie too far apart.
std::vector<Piece> make_pieces(const Window &w, int bytes) {
    const int64_t cells = piece_bytes / bytes;
    std::vector<Piece> pieces(round_up(ceil_div(w.length, cells), group_pieces));
    for (int64_t i = 0; i < std::ssize(pieces); i++) {
        const int64_t first = std::min(i * cells, w.length - cells);
        Cursor cursor(w, first);
        Piece &piece = pieces[i];
        piece.source = static_cast<int32_t>(cursor.output() * bytes);
        for (int64_t at = 0; at < piece_bytes; at += bytes, cursor.advance(1)) {
            const int64_t from = cursor.is_in_window() ? cursor.output() * bytes - piece.source : no_byte;
            if (cursor.is_in_window() && from >= source_bytes) return {};
            std::iota(&piece.bytes[at], &piece.bytes[at] + bytes, static_cast<uint8_t>(from));
        }
    }
    return pieces;
}

// A unit is some rows of dx, counted through all items.
class Repeat final : public Kernel {
public:
    Repeat(const Work &work, const Code &scale, std::vector<Piece> pieces)
        : scale_(scale),
          pieces_(std::move(pieces)),
          weight_(Weights::of(work.view, 0).at(0)),
          format_{work.value_bytes()},
          height_(work.view.windows[1]),
          rows_(work.view.outer * height_.length),
          row_shares_(work.view.windows[0].outputs),
          row_bytes_(work.view.windows[0].length * format_.value_bytes),
          unit_rows_(ceil_div(unit_bytes, row_bytes_)) {}

    int64_t units() const override { return ceil_div(rows_, unit_rows_); }
    size_t scratch_bytes() const override { return unit_rows_ * row_shares_ * format_.value_bytes + source_bytes; }

    void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept override {
        for (int64_t unit = units.begin; unit < units.end; unit++) {
            const Range rows{unit * unit_rows_, std::min((unit + 1) * unit_rows_, rows_)};
            const int64_t first = source_row(rows.begin);
            const Extents shares{(source_row(rows.end - 1) + 1 - first) * row_shares_, 1, 1, 1, 1};
            const Block dy = Block::dense(tensors.source, nullptr, format_, shares).moved(first * row_shares_);
            scale_.gather(dy, {.weight = weight_}, Block::dense(scratch, nullptr, format_, shares));
            write_(this, scratch, dy.moved(shares[0]).values, rows, tensors.result + rows.begin * row_bytes_);
        }
    }

    std::string describe() const override { return "repeated shares"; }

private:
    int64_t source_row(int64_t row) const {
        return row / height_.length * height_.outputs + Cursor(height_, row % height_.length).output();
    }

    static void write_alike(const Piece *pieces, const std::byte *shares, const std::byte *next_dy, int64_t row_bytes,
                            int64_t rows, std::byte *dx) {
        const int64_t ahead = std::max(prefetch_bytes, rows * row_bytes);
        for (int64_t first = 0; first < row_bytes; first += group_pieces * piece_bytes) {
            __builtin_prefetch(next_dy + pieces->source);
            std::array<Bytes, group_pieces> group;
#pragma GCC unroll 4
            for (Bytes &bytes : group) shuffle(bytes, shares, *pieces++);
            for (std::byte *row = dx; row < dx + rows * row_bytes; row += row_bytes) {
                __builtin_prefetch(row + first + ahead);
                __builtin_prefetch(row + first + ahead + line_bytes);
#pragma GCC unroll 4
                for (int i = 0; i < group_pieces; i++)
                    store(row + std::min(first + i * piece_bytes, row_bytes - piece_bytes), group[i]);
            }
        }
    }

    // `shares` start with the source_row() of the first of `rows`. As much of `next_dy` is prefetched.
    static void write(const Repeat *self, const std::byte *shares, const std::byte *next_dy, Range rows,
                      std::byte *dx) {
        const Piece *pieces = self->pieces_.data();
        const int64_t row_bytes = self->row_bytes_, share_bytes = self->row_shares_ * self->format_.value_bytes;
        const int64_t height = self->height_.length, outputs = self->height_.outputs;
        const Cursor top(self->height_, 0);
        int64_t y = rows.begin % height;
        Cursor cursor(self->height_, y);
        int64_t item_row = -cursor.output();
        for (int64_t left = rows.size(); left > 0;) {
            const int64_t count = std::min({cursor.alike(), height - y, left});
            if (cursor.is_in_window()) {
                const int64_t row = (item_row + cursor.output()) * share_bytes;
                write_alike(pieces, shares + row, next_dy + row, row_bytes, count, dx);
            } else {
                std::memset(dx, 0, count * row_bytes);
            }
            dx += count * row_bytes;
            left -= count;
            cursor.advance(count);
            if ((y += count) < height) continue;
            y = 0;
            cursor = top;
            item_row += outputs;
        }
    }

#if defined(__x86_64__)
    decltype(&write) write_ = compiled_for_avx2<&write>();
#else
    decltype(&write) write_ = write;
#endif
    Code scale_;
    std::vector<Piece> pieces_;
    double weight_;
    Format format_;
    Window height_;
    int64_t rows_, row_shares_, row_bytes_, unit_rows_;
};

}  // namespace

std::unique_ptr<Kernel> make_repeat(const Work &work) {
    const View &view = work.view;
    const auto &[w, h, d] = view.windows;
    const int64_t row_bytes = w.length * work.value_bytes();
    if (work.routine != Routine::Share || work.target == Target::X86_64 || view.divisor != Divisor::Number) return {};
    if (view.inner > 1 || !is_disjoint(w) || !is_disjoint(h) || d != Window{}) return {};
    if (row_bytes < piece_bytes || row_bytes > max_pieces * piece_bytes) return {};
    const auto scale = Code::find(work, {Routine::Sum, Walk::List, 0, 1, view.dtype, view.dtype});
    std::vector<Piece> pieces = make_pieces(w, work.value_bytes());
    return scale && !pieces.empty() ? std::make_unique<Repeat>(work, *scale, std::move(pieces)) : nullptr;
}

}  // namespace pooltune::internal::general
