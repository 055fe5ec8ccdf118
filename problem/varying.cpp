#include "problem/varying.h"

#include "problem/text.h"

namespace pooltune::internal {
namespace {

// Padding and overhang repeat with the stride, and no tuned kernel has a longer one.
constexpr int64_t max_period = 4096;

void check_examples(const Request &request) {
    const auto count = static_cast<size_t>(std::ranges::count(request.shape, any_length));
    for (size_t i = 0; i < std::min<size_t>(request.shape.size(), 2); i++) {
        if (request.shape[i] != any_length) continue;
        throw InvalidProblem("shape", i == 0 ? "N cannot be any: give a usual batch size, since kernels run at all"
                                             : "C cannot be any: only spatial lengths can");
    }
    if (count == 0) throw InvalidProblem("examples", "examples is set, but no length in shape is any");
    if (request.op == Op::Unpool || !request.output_size.empty()) {
        throw InvalidProblem("shape",
                             concat("a length is any, but ", request.op == Op::Unpool ? "unpool" : "an adaptive window",
                                    " needs fixed lengths: list a workload for each size"));
    }
    if (request.examples.size() > max_examples) {
        throw InvalidProblem("examples",
                             concat("there are ", request.examples.size(), " examples, but at most ", max_examples));
    }
    for (const std::vector<int64_t> &example : request.examples) {
        if (example.size() == count && std::ranges::min(example) >= 1) continue;
        throw InvalidProblem("examples",
                             concat("example [", join(example, ", "), "] must have ", count,
                                    count == 1 ? " length" : " lengths", " of at least 1, one for each any in shape"));
    }
}

Problem resolve_example(const Request &request, const std::vector<int64_t> &example) {
    try {
        return resolve(at_size(request, example));
    } catch (const InvalidProblem &error) {
        throw InvalidProblem(error.field(), concat("at size [", join(example, ", "), "], ", error.what()));
    }
}

// The valid sizes from `example` on, for one whole stride along its length number `index`.
std::vector<Problem> one_period(const Request &request, std::vector<int64_t> example, size_t index, int64_t stride) {
    std::vector<Problem> sizes;
    for (int64_t step = 0; step < std::min(stride, max_period); step++, example[index]++) {
        try {
            sizes.push_back(resolve_example(request, example));
        } catch (const InvalidProblem &error) {
            if (error.field() == "divisor") throw;
        }
    }
    return sizes;
}

}  // namespace

Request at_size(Request request, const std::vector<int64_t> &lengths) {
    auto next = lengths.begin();
    for (int64_t &length : request.shape) {
        if (length == any_length && next != lengths.end()) length = *next++;
    }
    request.examples.clear();
    return request;
}

std::vector<Request> at_examples(const Request &request) {
    std::vector<Request> all;
    for (const std::vector<int64_t> &example : request.examples) all.push_back(at_size(request, example));
    return all.empty() ? std::vector{request} : all;
}

Problem resolve_varying(const Request &request) {
    check_examples(request);
    std::vector<Problem> examples;
    for (const std::vector<int64_t> &example : request.examples) examples.push_back(resolve_example(request, example));
    Problem problem = *std::ranges::max_element(examples, {}, &Problem::input_elements);
    bool all_taps_count = true;
    size_t index = 0;
    for (int axis = problem.rank - 1; axis >= 0; axis--) {
        if (request.shape[1 + problem.rank - axis] != any_length) continue;
        Window &w = problem.windows[axis];
        w.varies = request.global ? Varies::Whole : Varies::Length;
        for (const Problem &size : one_period(request, request.examples.front(), index++, w.stride)) {
            if (size.windows[axis].pad_begin != w.pad_begin) w.varies = Varies::LengthAndPad;
            all_taps_count = all_taps_count && make_view(size).divisor == Divisor::Number;
        }
        if (w.varies == Varies::LengthAndPad) w.pad_begin = 0;
        w.least_length = w.length;
        w.least_outputs = w.outputs;
        for (const Problem &example : examples) {
            w.least_length = std::min(w.least_length, example.windows[axis].length);
            w.least_outputs = std::min(w.least_outputs, example.windows[axis].outputs);
        }
    }
    if (all_taps_count && problem.divisor != Divisor::Number) problem.divisor = Divisor::Full;
    return problem;
}

Variation variation(const Problem &problem) {
    return {problem.windows[0].varies, problem.windows[1].varies, problem.windows[2].varies};
}

std::vector<View> varying_views(Problem problem, const Variation &variation) {
    const bool counts_taps = problem.divisor == Divisor::Valid || problem.divisor == Divisor::Padded;
    const bool all_taps_count = counts_taps && make_view(problem).divisor == Divisor::Number;
    for (int axis = 0; axis < max_rank; axis++) {
        if (variation[axis] == Varies::Whole && !problem.windows[axis].is_whole()) return {};
        if (variation[axis] != Varies::No && problem.windows[axis].adaptive) return {};
        problem.windows[axis].varies = variation[axis];
    }
    std::vector<View> views{make_view(problem)};
    problem.divisor = Divisor::Full;
    if (all_taps_count) views.push_back(make_view(problem));
    return views;
}

}  // namespace pooltune::internal
