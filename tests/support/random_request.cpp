#include "tests/support/random_request.h"

#include <cmath>
#include <random>

#include "problem/problem.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

// The standard fixes an engine's output but not a distribution's.
class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}
    int64_t between(int64_t least, int64_t most) {
        return least + static_cast<int64_t>(engine_() % (most - least + 1));
    }
    bool one_in(int64_t count) { return between(1, count) == 1; }
    template <class T>
    T one_of(std::initializer_list<T> values) {
        return values.begin()[between(0, std::ssize(values) - 1)];
    }
    template <class T>
    T one_of(const std::vector<T> &values) {
        return values.at(between(0, std::ssize(values) - 1));
    }

private:
    std::mt19937_64 engine_;
};

void add_axis(Request &request, int64_t longest, Dice &dice) {
    Window w{.length = dice.between(1, dice.one_in(4) ? 5 : longest)};
    if (dice.one_in(8)) {
        w.kernel = w.length;
    } else if (!dice.one_in(7)) {  // Otherwise it stays an identity.
        w.kernel = dice.between(1, dice.one_of<int64_t>({3, 3, 3, 5, 9, 24}));
        w.stride = dice.between(1, dice.one_in(4) ? w.kernel + 2 : 2);
        w.dilation = dice.one_in(4) ? dice.between(2, 4) : 1;
        if (request.padding == Padding::Explicit && !dice.one_in(3)) {
            w.pad_begin = dice.one_in(2) ? w.reach() / 2 : dice.between(0, w.reach() - 1);
            w.pad_end = dice.one_in(2) ? w.pad_begin : dice.between(0, w.reach());
        }
    }
    request.shape.push_back(w.length);
    if (request.global) return;
    if (!request.output_size.empty()) {
        const int64_t most = request.op == Op::Unpool || dice.one_in(5) ? 3 * w.length : dice.one_in(2) ? 7 : w.length;
        request.output_size[request.shape.size() - 3] = dice.between(1, most);
        return;
    }
    request.kernel.push_back(w.kernel);
    request.stride.push_back(w.stride);
    request.dilation.push_back(w.dilation);
    request.pad_begin.push_back(w.pad_begin);
    request.pad_end.push_back(w.pad_end);
}

// `request` has its kind chosen, and this adds its sizes.
Request with_geometry(Request request, int64_t rank, const RequestLimits &limits, Dice &dice) {
    const int64_t channels = dice.one_in(4) ? dice.one_of<int64_t>({1, 4, 8, 16, 32, 64})
                                            : dice.between(1, dice.one_in(2) ? 9 : limits.channels);
    request.shape = {dice.between(1, 3), std::min(channels, limits.channels)};
    const int64_t longest = rank == 1 ? dice.one_of<int64_t>({40, 300}) : rank == 2 ? 40 : 14;
    for (int64_t axis = 0; axis < rank; axis++) add_axis(request, longest, dice);
    return request;
}

bool is_acceptable(const Request &request, const RequestLimits &limits) {
    try {
        const Problem problem = resolve(request);
        const bool may_grow = request.op == Op::Unpool || !request.output_size.empty();
        if (may_grow && problem.output_elements() > limits.elements) return false;
        return problem.input_elements() <= limits.elements && (request.global || problem.taps() <= limits.taps);
    } catch (const InvalidProblem &) {
        return false;
    }
}

// Adds the type, and what only some operators and types have.
void vary(Request &kind, int64_t rank, const RequestLimits &limits, Dice dice) {
    std::vector<DataType> dtypes = limits.dtypes;
    std::erase_if(dtypes, [&](DataType dtype) { return !has_type(kind.op, dtype); });
    if (dtypes.empty()) throw std::invalid_argument(concat("none of the dtypes suits ", name(kind.op)));
    kind.dtype = dice.one_of(dtypes);
    const bool unpool = kind.op == Op::Unpool;
    const bool sized = unpool ? dice.one_in(2) : limits.adaptive && kind.op != Op::Lp && dice.one_in(4);
    if (unpool || sized) kind = {.op = kind.op, .dtype = kind.dtype, .layout = kind.layout};
    if (sized) kind.output_size.resize(rank);
    if (kind.op == Op::Max && !is_integer(kind.dtype)) kind.ties = dice.one_of(limits.ties);
    if (kind.op == Op::Lp) kind.p = dice.one_of({1.0, 2.0, 2.0, 3.0, 1.5, 4.25});
    if (kind.op == Op::Max || unpool) {
        kind.indices = dice.one_of({Indices::Plane, Indices::Tensor, Indices::TensorColumnMajor});
        kind.index_type = dice.one_of({IndexType::I64, IndexType::I32});
    }
    if (!is_integer(kind.dtype)) return;
    kind.divisor_number = std::ceil(std::abs(kind.divisor_number));
    const int64_t least = kind.dtype == DataType::I8 ? -128 : 0;
    kind.zero_point = dice.one_of<int64_t>({0, least, least + 255, least + dice.between(0, 255)});
}

}  // namespace

Request random_request(uint64_t seed, const RequestLimits &limits) {
    Dice dice(seed);
    Request kind{.op = dice.one_of(limits.ops),
                 .layout = dice.one_of({Layout::ChannelsFirst, Layout::ChannelsLast}),
                 .global = dice.one_in(7)};
    if (!kind.global && dice.one_in(5)) kind.padding = dice.one_of({Padding::Same, Padding::SameLower});
    kind.ceil_mode = !kind.global && kind.padding == Padding::Explicit && dice.one_in(3);
    if (kind.op == Op::Avg) {
        kind.divisor = dice.one_of({Divisor::Unstated, Divisor::Valid, Divisor::Valid, Divisor::Padded, Divisor::Padded,
                                    Divisor::Full, Divisor::Number});
        if (kind.divisor == Divisor::Number) kind.divisor_number = dice.one_of({1.0, 3.0, 0.25, -7.0});
    }
    // The kind is chosen first, so that those whose geometry is often refused are no rarer for it.
    const int64_t rank = dice.one_of<int64_t>({1, 2, 2, 3});
    vary(kind, rank, limits, Dice(~seed));
    while (true) {
        Request request = with_geometry(kind, rank, limits, dice);
        if (is_acceptable(request, limits)) return request;
    }
}

std::string describe_request(const Request &request) {
    const auto list = [](const char *field, const std::vector<int64_t> &values) {
        return values.empty() ? std::string() : concat(" ", field, "=[", join(values, ", "), "]");
    };
    return concat(
        name(request.op), " ", name(request.dtype), " ", name(request.layout), list("shape", request.shape),
        request.global ? " global" : "", list("kernel", request.kernel), list("stride", request.stride),
        list("dilation", request.dilation), " padding=", name(request.padding), list("begin", request.pad_begin),
        list("end", request.pad_end), request.ceil_mode ? " ceil" : "", " divisor=",
        request.divisor == Divisor::Number ? concat(request.divisor_number) : std::string(name(request.divisor)),
        list("output_size", request.output_size), " ties=", name(request.ties), " p=", request.p,
        " zero_point=", request.zero_point, " indices=", name(request.indices), ":", name(request.index_type));
}

}  // namespace pooltune::internal
