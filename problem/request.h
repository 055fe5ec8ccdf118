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

enum class Op { Max, Avg };
enum class DataType { F32 };
enum class Layout { ChannelsFirst, ChannelsLast };
enum class Padding { Explicit, Same, SameLower };
enum class Divisor { Unstated, Valid, Padded, Full, Number };
enum class Pass { Forward, ForwardTraining, Backward };

constexpr std::array<std::string_view, 2> names(Op) {
    return {"max", "avg"};
}
constexpr std::array<std::string_view, 1> names(DataType) {
    return {"f32"};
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
constexpr std::array<std::string_view, 3> names(Pass) {
    return {"forward", "forward_training", "backward"};
}

inline constexpr std::array all_passes{Pass::Forward, Pass::ForwardTraining, Pass::Backward};

// The pass whose kernel runs when `pass` is asked for. Only max has positions to save.
constexpr Pass kernel_pass(Op op, Pass pass) {
    return op != Op::Max && pass == Pass::ForwardTraining ? Pass::Forward : pass;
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
