#include "measure/elements.h"

#include "problem/text.h"

namespace pooltune::internal {

std::vector<std::byte> encode(DataType dtype, const std::vector<double> &values) {
    std::vector<std::byte> tensor(values.size() * element_bytes(dtype));
    with_format(dtype, [&](auto f) {
        for (size_t i = 0; i < values.size(); i++) f.store(tensor.data(), i, f.encode(values[i]));
    });
    return tensor;
}

std::string show_element(DataType dtype, Bytes tensor, int64_t i) {
    const double value = with_format(dtype, [&](auto f) { return f.decode(f.load(tensor.data(), i)); });
    return dtype == DataType::F64 ? concat(value) : concat(static_cast<float>(value));
}

}  // namespace pooltune::internal
