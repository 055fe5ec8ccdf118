#include "bench/agreement.h"

#include <algorithm>

#include "problem/text.h"

namespace pooltune::internal {

// The bounds are loose enough for a peer's plain sums, in a half type too, and for its own way to round an integer
// average. They can be relative because the data have one sign. Indices and positions are compared as bytes.
Agreement::Agreement(const Job &job, const pooltune::Plan &general, const Operands &operands)
    : dtype_(job.converts() ? DataType::U8 : job.request.dtype), operands_(operands) {
    if (!is_integer(dtype_)) relative_ = dtype_ == DataType::BF16 ? 3e-2 : dtype_ == DataType::F16 ? 4e-3 : 1e-3;
    if (dtype_ == DataType::F16) absolute_ = 0x1p-21;  // Some of its smallest steps.
    if (is_integer(dtype_) && job.request.op == Op::Avg) absolute_ = 1;
    job.run(general, operands);
    expected_.assign(operands.result.begin(), operands.result.end());
}

void Agreement::require(std::string_view contender, const std::function<void(const Operands &)> &run) const {
    std::ranges::fill(operands_.result, std::byte{0xff});  // NaN in every float type.
    run(operands_);
    with_format(dtype_, [&](auto format) {
        for (size_t i = 0; i < expected_.size() / format.bytes; i++) {
            const double result = format.decode(format.load(operands_.result.data(), i));
            const double expected = format.decode(format.load(expected_.data(), i));
            if (std::abs(result - expected) <= relative_ * std::abs(expected) + absolute_) continue;
            throw Disagreement(
                concat(contender, " gives ", result, " at element ", i, ", but the general kernel gives ", expected));
        }
    });
}

}  // namespace pooltune::internal
