#include "runtime/c_structs.h"

namespace pooltune::internal {
namespace {

int32_t checked(int32_t value, size_t count, const char *field) {
    if (value >= 0 && static_cast<size_t>(value) < count) return value;
    throw Failure(POOLTUNE_INVALID_ARGUMENT, field, " is ", value, ", but its constants run from 0 to ", count - 1);
}

// The C constants number each enum's values in declaration order.
template <Named Enum>
Enum read_enum(int32_t value, const char *field) {
    return static_cast<Enum>(checked(value, names(Enum{}).size(), field));
}

Request read_request(const pooltune_problem &c) {
    if (c.rank < 1 || c.rank > max_rank) {
        throw InvalidProblem("shape", concat("rank is ", c.rank, ", but there must be 1 to 3 spatial axes"));
    }
    const auto list = [&](const int64_t *values) { return std::vector<int64_t>(values, values + c.rank); };
    const int32_t window = checked(c.window, 3, "window");
    const bool unpool = c.op == POOLTUNE_OP_UNPOOL;
    const auto list_if = [&](bool needed, const int64_t *values) {
        return needed || std::count(values, values + c.rank, 0) < c.rank ? list(values) : std::vector<int64_t>{};
    };
    const std::vector<int64_t> output_size = list_if(window == POOLTUNE_WINDOW_ADAPTIVE, c.output_size);
    const bool sliding = window == POOLTUNE_WINDOW_SLIDING;
    if (sliding && !unpool && !output_size.empty()) {
        throw InvalidProblem("output_size", "output_size is set, so window must be Adaptive");
    }
    if (c.divisor_number != 0 && c.divisor != POOLTUNE_DIVISOR_NUMBER) {
        throw InvalidProblem("divisor", concat("divisor_number is ", c.divisor_number, ", so divisor must be Number"));
    }
    return {.op = read_enum<Op>(c.op, "op"),
            .dtype = read_enum<DataType>(c.dtype, "dtype"),
            .layout = read_enum<Layout>(c.layout, "layout"),
            .shape = {c.shape, c.shape + 2 + c.rank},
            .global = window == POOLTUNE_WINDOW_GLOBAL,
            .kernel = list_if(sliding && !unpool, c.kernel),
            .stride = list_if(sliding && !unpool, c.stride),
            .dilation = list(c.dilation),
            .padding = read_enum<Padding>(c.padding, "padding"),
            .pad_begin = list(c.pad_begin),
            .pad_end = list(c.pad_end),
            .ceil_mode = c.ceil_mode != 0,
            .divisor = read_enum<Divisor>(c.divisor, "divisor"),
            .divisor_number = c.divisor_number,
            .output_size = output_size,
            .ties = read_enum<Ties>(c.ties, "ties"),
            .p = c.p,
            .zero_point = c.zero_point,
            .indices = read_enum<Indices>(c.indices, "indices"),
            .index_type = read_enum<IndexType>(c.index_type, "index_type")};
}

}  // namespace

pooltune_problem whole_problem(const pooltune_problem *problem) {
    constexpr size_t first_release = offsetof(pooltune_problem, output_size);
    if (required(problem, "problem").size != first_release) return sized(problem, "problem");
    pooltune_problem grown = POOLTUNE_PROBLEM_INIT;
    std::memcpy(&grown, problem, first_release);
    return grown;
}

Target read_device(const pooltune_problem &c, Target cpu) {
    const std::array targets{cpu, Target::Cuda, Target::OpenCl};
    return targets[checked(c.device, targets.size(), "device")];
}

Problem read_problem(const pooltune_problem &c) {
    if (c.passes < 0 || c.passes >= int64_t{1} << all_passes.size()) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "passes is ", c.passes, ", but it must combine POOLTUNE_PASS_ flags");
    }
    const Problem problem = resolve(read_request(c));
    const std::vector<int64_t> expected(c.expected_output, c.expected_output + 2 + c.rank);
    if (std::count(expected.begin(), expected.end(), 0) < 2 + c.rank && expected != problem.output_shape()) {
        throw InvalidProblem("expected_output",
                             concat("expected_output is [", join(expected, ", "), "], but the output is [",
                                    join(problem.output_shape(), ", "), "]"));
    }
    return problem;
}

}  // namespace pooltune::internal
