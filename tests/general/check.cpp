#include "tests/general/check.h"

#include <gtest/gtest.h>

#include <cstring>
#include <optional>

#include "measure/verify.h"
#include "tests/support/random_request.h"

namespace pooltune::internal {
namespace {

std::byte *spoilt_scratch(const Kernel &kernel) {
    static const GuardedBuffer buffer(max_scratch_bytes);
    const size_t bytes = round_up(static_cast<int64_t>(kernel.scratch_bytes()), scratch_alignment);
    if (bytes > max_scratch_bytes) throw std::length_error("the kernel asks for too much scratch");
    const std::span<std::byte> scratch = buffer.against(Edge::End, bytes);
    std::memset(scratch.data(), 0xff, bytes);
    return scratch.data();
}

void expect_verified(const Request &request, Verifier verifier, uint64_t seed) {
    const Pass pass = verifier.pass();
    SCOPED_TRACE(testing::Message() << name(pass) << " of " << describe_request(request) << ": "
                                    << general_kernel(request, pass)->describe());
    for (const Target target : all_targets) {
        if (target > host_target()) continue;
        const auto in_both_orders = [&](const Request &sized, const Operands &operands, bool backwards) {
            run_kernel(*general_kernel(sized, pass, target),
                       {operands.source.data(), operands.result.data(), operands.saved.data(), operands.x.data(),
                        operands.y.data()},
                       backwards);
        };
        EXPECT_EQ(verifier.check(in_both_orders), "") << "on " << name(target);
    }
    const Target target = all_targets[seed % all_targets.size()];
    EXPECT_EQ(verifier.check(make_context(1, target), make_context(3, target)), "")
        << "on threads, up to " << name(target);
}

}  // namespace

std::unique_ptr<Kernel> general_kernel(const Request &request, Pass pass, Target target) {
    return make_general_kernel(make_view(resolve(request), pass), pass, target);
}

std::vector<Request> every_kind() {
    std::vector<Request> kinds;
    for (const DataType dtype : all_dtypes) {
        kinds.push_back({.op = Op::Max, .dtype = dtype});
        kinds.push_back({.op = Op::Avg, .dtype = dtype, .zero_point = is_integer(dtype) ? 77 : 0});
        if (is_integer(dtype)) continue;
        for (const Ties ties : {Ties::All, Ties::Split}) kinds.push_back({.dtype = dtype, .ties = ties});
        for (const double p : {1.0, 2.0, 2.5, 3.0}) kinds.push_back({.op = Op::Lp, .dtype = dtype, .p = p});
    }
    return kinds;
}

Request of_kind(Request layer, const Request &kind) {
    layer.op = kind.op;
    layer.dtype = kind.dtype;
    layer.ties = kind.ties;
    layer.p = kind.p;
    layer.zero_point = kind.zero_point;
    layer.divisor = kind.op == Op::Avg && !layer.pad_begin.empty() ? Divisor::Valid : Divisor::Unstated;
    return layer;
}

void run_units(const Kernel &kernel, const Tensors &tensors, Range units) {
    kernel.run(tensors, units, spoilt_scratch(kernel));
}

void run_kernel(const Kernel &kernel, Tensors tensors, bool backwards) {
    std::optional<GuardedBuffer> shared;
    if (kernel.shared_bytes() > 0) {
        tensors.shared = shared.emplace(kernel.shared_bytes()).against(Edge::End, kernel.shared_bytes()).data();
        std::memset(tensors.shared, 0xff, kernel.shared_bytes());
    }
    if (!backwards) return run_units(kernel, tensors, {0, kernel.units()});
    for (int64_t begin = 0; begin < kernel.units(); begin = kernel.phase_end(begin)) {
        for (int64_t unit = kernel.phase_end(begin); unit > begin; unit--) run_units(kernel, tensors, {unit - 1, unit});
    }
}

void expect_right(const Request &request, Pass pass, uint64_t seed) {
    expect_verified(request, Verifier(request, pass, seed), seed);
}

void expect_right_briefly(const Request &request, Pass pass, uint64_t seed) {
    const auto other = static_cast<Pattern>(seed % names(Pattern{}).size());
    expect_verified(
        request,
        Verifier({make_sample(request, pass, Pattern::SparseSpecials, seed), make_sample(request, pass, other, seed)},
                 pass),
        seed);
}

}  // namespace pooltune::internal
