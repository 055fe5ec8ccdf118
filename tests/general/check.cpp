#include "tests/general/check.h"

#include <gtest/gtest.h>

#include <cstring>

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

}  // namespace

std::unique_ptr<Kernel> general_kernel(const Request &request, Pass pass, Target target) {
    return make_general_kernel(make_view(resolve(request)), pass, target);
}

void run_units(const Kernel &kernel, const Tensors &tensors, Range units) {
    kernel.run(tensors, units, spoilt_scratch(kernel));
}

void expect_right(const Request &request, Pass pass, uint64_t seed) {
    SCOPED_TRACE(testing::Message() << name(pass) << " of " << describe_request(request) << ": "
                                    << general_kernel(request, pass)->describe());
    Verifier verifier(request, pass, seed);
    for (const Target target : all_targets) {
        if (target > host_target()) continue;
        const auto in_both_orders = [&](const Request &sized, const Operands &operands, bool backwards) {
            const auto kernel = general_kernel(sized, pass, target);
            const Tensors tensors{operands.source.data(), operands.result.data(), operands.saved.data()};
            if (!backwards) return run_units(*kernel, tensors, {0, kernel->units()});
            for (int64_t unit = kernel->units(); unit > 0; unit--) run_units(*kernel, tensors, {unit - 1, unit});
        };
        EXPECT_EQ(verifier.check(in_both_orders), "") << "on " << name(target);
    }
    const Target target = all_targets[seed % all_targets.size()];
    EXPECT_EQ(verifier.check(make_context(1, target), make_context(3, target)), "")
        << "on threads, up to " << name(target);
}

}  // namespace pooltune::internal
