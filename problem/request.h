// A pooling layer as a user states it, before any validation.
#pragma once

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "problem/names.h"

namespace pooltune::internal {

enum class Op { Max, Avg, Lp, Unpool };
enum class DataType { F32, F16, BF16, F64, I8, U8 };
enum class Layout { ChannelsFirst, ChannelsLast };
enum class Padding { Explicit, Same, SameLower };
enum class Divisor { Unstated, Valid, Padded, Full, Number };
enum class Ties { First, All, Split };
enum class Pass { Forward, ForwardTraining, Backward, BackwardFromXY };
// What an index counts: the cells of its plane, or as in ONNX those of the whole tensor, with either storage_order.
enum class Indices { Plane, Tensor, TensorColumnMajor };
enum class IndexType { I64, I32 };

constexpr std::array<std::string_view, 4> names(Op) {
    return {"max", "avg", "lp", "unpool"};
}
constexpr std::array<std::string_view, 6> names(DataType) {
    return {"f32", "f16", "bf16", "f64", "i8", "u8"};
}
constexpr std::array<std::string_view, 2> names(Layout) {
    return {"channels_first", "channels_last"};
}
constexpr std::array<std::string_view, 3> names(Padding) {
    return {"explicit", "same", "same_lower"};
}
constexpr std::array<std::string_view, 5> names(Divisor) {
    return {"unstated", "valid", "padded", "full", "number"};
}
constexpr std::array<std::string_view, 3> names(Ties) {
    return {"first", "all", "split"};
}
constexpr std::array<std::string_view, 4> names(Pass) {
    return {"forward", "forward_training", "backward", "backward_from_xy"};
}
constexpr std::array<std::string_view, 3> names(Indices) {
    return {"plane", "tensor", "tensor_column_major"};
}
constexpr std::array<std::string_view, 2> names(IndexType) {
    return {"i64", "i32"};
}

inline constexpr std::array all_passes{Pass::Forward, Pass::ForwardTraining, Pass::Backward, Pass::BackwardFromXY};

constexpr bool is_integer(DataType dtype) {
    return dtype == DataType::I8 || dtype == DataType::U8;
}

// Whether `pass` makes dx from dy.
constexpr bool is_backward(Pass pass) {
    return pass == Pass::Backward || pass == Pass::BackwardFromXY;
}

// The pass whose kernel runs when `pass` is asked for. Only max has positions to save, or to do without.
constexpr Pass kernel_pass(Op op, Pass pass) {
    return op == Op::Max ? pass : is_backward(pass) ? Pass::Backward : Pass::Forward;
}

// Whether `pass` reads or writes `saved`, which for unpool is the caller's indices.
constexpr bool uses_saved(Op op, Pass pass) {
    return op == Op::Unpool || (op == Op::Max && (pass == Pass::ForwardTraining || pass == Pass::Backward));
}

// Whether `pass` reads x and y beside dy.
constexpr bool reads_xy(Op op, Pass pass) {
    return op == Op::Lp ? is_backward(pass) : op == Op::Max && pass == Pass::BackwardFromXY;
}

// In a shape, a spatial length that varies.
constexpr int64_t any_length = -1;

// Per-axis lists run outermost axis first. Each is empty if unstated, or has one entry for all axes, or one per axis.
struct Request {
    Op op = Op::Max;
    DataType dtype = DataType::F32;
    Layout layout = Layout::ChannelsFirst;
    std::vector<int64_t> shape{};  // N, C, spatial..., whatever the layout
    bool global = false;
    std::vector<int64_t> kernel{}, stride{}, dilation{};
    Padding padding = Padding::Explicit;
    std::vector<int64_t> pad_begin{}, pad_end{};
    bool ceil_mode = false;
    Divisor divisor = Divisor::Unstated;
    double divisor_number = 0;
    std::vector<int64_t> output_size{};  // Makes max and avg adaptive. For unpool, the spatial lengths of y.
    Ties ties = Ties::First;
    double p = 2;
    int64_t zero_point = 0;
    Indices indices = Indices::Plane;  // These two describe unpool's indices.
    IndexType index_type = IndexType::I64;
    std::vector<std::vector<int64_t>> examples{};  // Each has a length for each any_length. See varying.h.

    bool operator==(const Request &) const = default;
};

// The message names the field, its value and the rule. `field` is the config key, so that a reader can give its line.
class InvalidProblem : public std::invalid_argument {
public:
    InvalidProblem(std::string field, const std::string &message)
        : std::invalid_argument(message), field_(std::move(field)) {}
    const std::string &field() const { return field_; }

private:
    std::string field_;
};

}  // namespace pooltune::internal
