// A plan that takes Python arrays. _native.pyi documents its methods.
#pragma once

#include "python/native/array_call.h"
#include "python/native/open_mp.h"

namespace pooltune::python {

class ArrayPlan {
public:
    ArrayPlan(const Context &context, const Problem &problem);

    const Plan &plan() const { return plan_; }
    void share_threads(const std::string &library) { open_mp_ = OpenMp::of(library); }

    // An argument that is absent is None.
    nb::object forward(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream);
    nb::tuple forward_training(nb::handle x, nb::handle indices, nb::handle out, nb::handle stream);
    nb::object backward(nb::handle dy, nb::handle saved, nb::handle x, nb::handle y, nb::handle out, nb::handle stream);
    nb::object indices(nb::handle saved, nb::handle out, nb::handle stream);
    nb::object saved_from(nb::handle indices, nb::handle out, nb::handle stream);

private:
    void *unpool_indices(ArrayCall &arrays, nb::handle indices) const;
    void require_max() const;
    // Calls `pass` without the GIL.
    template <class Pass>
    void run(Pass pass, Call call, const ArrayCall &arrays);

    Op op_;
    Plan plan_;
    TensorSpec x_, y_, positions_, indices_;
    std::optional<OpenMp> open_mp_;
};

}  // namespace pooltune::python
