// Unpooling after the usual 2x2 windows of stride 2. Each cell of x then has a *tile* of y to itself, and its index
// lies there. So there are no duplicates, and whole vectors of y can be selected and stored in order.
#pragma once

#include <optional>

#include "runtime/kernel.h"

namespace pooltune::internal {

class UnpoolTiles {
public:
    // Nothing, if the shapes do not suit.
    static std::optional<UnpoolTiles> make(const View &view, Pass pass, Target target);

    int64_t units() const { return ceil_div(rows_, unit_rows_); }
    // Whether each index lay in its tile. If not, the results are wrong.
    bool run(const Tensors &tensors, int64_t unit) const {
        return loop_(this, &tensors, {unit * unit_rows_, std::min((unit + 1) * unit_rows_, rows_)});
    }

private:
    template <class Bits, class Index, bool backward, bool paired>
    struct Loop;
    template <class Bits, class Index>
    void choose_loop(Pass pass, Target target);

    Window width_, height_;
    int64_t inner_ = 1, plane_step_ = 0;
    int64_t rows_ = 0, unit_rows_ = 1;  // Of x, over all items.
    bool (*loop_)(const UnpoolTiles *tiles, const Tensors *tensors, Range rows) = nullptr;
};

}  // namespace pooltune::internal
