#include "measure/expected.h"

namespace pooltune::internal {

Expected::Expected(DataType dtype, int64_t elements)
    : dtype(dtype), values(elements * element_bytes(dtype)), low(values.size()), high(values.size()) {}

void Expected::set(int64_t i, double value, double least, double most) {
    with_format(dtype, [&](auto f) {
        f.store(values.data(), i, f.encode(value));
        f.store(low.data(), i, f.encode(least));
        f.store(high.data(), i, f.encode(most));
    });
}

void Expected::allow_anything(int64_t i) {
    with_format(dtype, [&](auto f) {
        f.store(low.data(), i, ~uint64_t{0});
        f.store(high.data(), i, f.sign - 1);
    });
}

int64_t first_wrong(const Expected &expected, Bytes results) {
    return with_format(expected.dtype, [&](auto f) -> int64_t {
        for (size_t i = 0; i < results.size() / f.bytes; i++) {
            const uint64_t result = f.load(results.data(), i);
            const uint64_t low = f.rank(f.load(expected.low.data(), i));
            if (f.rank(result) - low <= f.rank(f.load(expected.high.data(), i)) - low) continue;
            if (!f.is_nan(result) || !f.is_nan(f.load(expected.values.data(), i))) return static_cast<int64_t>(i);
        }
        return -1;
    });
}

}  // namespace pooltune::internal
