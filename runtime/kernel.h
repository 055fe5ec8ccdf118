// One pass of one problem, cut into units of work that threads may take in any order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "problem/kernel_abi.h"
#include "problem/target.h"
#include "problem/view.h"

namespace pooltune::internal {

constexpr size_t max_scratch_bytes = size_t{384} << 10;
constexpr size_t scratch_alignment = 64;

// Forward reads x and writes y; backward reads dy and writes dx.
struct Tensors {
    const std::byte *source = nullptr;
    std::byte *result = nullptr;
    std::byte *saved = nullptr;
    const std::byte *x = nullptr, *y = nullptr;  // Only where reads_xy().
    std::byte *shared = nullptr;                 // Kernel::shared_bytes(), aligned as scratch is.
};

class Kernel {
public:
    virtual ~Kernel() = default;

    // Consecutive units should touch consecutive memory. A kernel is never told the thread count, and its result may
    // not depend on how the units are shared out.
    virtual int64_t units() const = 0;
    // For one thread, at most max_scratch_bytes.
    virtual size_t scratch_bytes() const { return 0; }
    // For all threads together, to carry values from one phase to the next.
    virtual size_t shared_bytes() const { return 0; }
    // Where the *phase* that holds `unit` ends. All of a phase's units finish before any later one starts.
    virtual int64_t phase_end(int64_t /*unit*/) const { return units(); }
    // `scratch` is aligned to scratch_alignment and holds garbage.
    virtual void run(const Tensors &tensors, Range units, std::byte *scratch) const noexcept = 0;
    virtual std::string describe() const = 0;
};

// For both of these, `view` is not empty and `pass` is a kernel_pass().
std::unique_ptr<Kernel> make_tuned_kernel(const View &view, Pass pass, const pooltune_kernel &built);
std::unique_ptr<Kernel> make_general_kernel(const View &view, Pass pass, Target target);

}  // namespace pooltune::internal
