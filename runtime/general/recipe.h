// A pass as forms that run one after another, for types and operators that no one form computes.
#pragma once

#include <vector>

#include "runtime/general/work.h"

namespace pooltune::internal::general {

// With fewer items than this, threads cannot each take some of their own.
constexpr int64_t few_items = 4;

class Recipe {
public:
    // The tensors of the pass, in the order of Tensors' fields, are the first slots. Temporary ones follow.
    using Slot = int;
    static constexpr Slot tensor_slots = 5;

    struct Wiring {
        Slot source = 0, result = 1, saved = 2, x = 3, y = 4;
    };

    struct Step {
        std::unique_ptr<Kernel> kernel;
        Wiring wiring;
    };

    Recipe(const View &view, Pass pass, Target target);

    std::vector<Step> &steps() { return steps_; }
    const std::vector<Step> &steps() const { return steps_; }
    int64_t temporary_bytes() const { return temporary_bytes_; }
    Tensors wire(const Step &step, const Tensors &tensors, std::byte *temporaries) const;

private:
    Slot temporary(int64_t elements, int bytes);
    void add(const Work &work, const Wiring &wiring);
    void add_from_xy(const Work &work);
    void add_in_parts(const Work &work, int64_t parts);
    void add_in_type(const Work &work, DataType type, const Wiring &wiring);
    void add_norm_as_sum(const Work &work, const Wiring &wiring);
    void add_map(Work work, Routine routine, DataType to, int64_t elements, const Wiring &wiring);
    Slot converted(const Work &work, DataType to, int64_t elements, Slot slot);

    std::vector<Step> steps_;
    std::vector<int64_t> offsets_;  // Of the temporary slots.
    int64_t temporary_bytes_ = 0;
};

}  // namespace pooltune::internal::general
