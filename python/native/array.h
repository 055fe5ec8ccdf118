// A caller's array, borrowed through DLPack, and what a plan requires of it.
#pragma once

#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "pooltune/pooltune.hpp"

namespace pooltune::python {

namespace nb = nanobind;

enum class Access { Read, Write };

// One of a plan's tensors. Its shape is N, C, spatial... whatever the layout.
class TensorSpec {
public:
    TensorSpec(std::vector<int64_t> shape, nb::dlpack::dtype dtype, Layout layout, Device device);

    // Throws TypeError or ValueError, naming the argument, unless `tensor` is exactly this.
    void check(const char *argument, const nb::dlpack::dltensor &tensor) const;
    // A new array of the same library and device as `like`.
    nb::object allocate(nb::handle like) const;

private:
    std::vector<int64_t> shape_, strides_;
    nb::dlpack::dtype dtype_;
    Layout layout_;
    Device device_;
    mutable nb::object allocator_;
};

struct ExchangeApi;
struct ManagedTensor;

// Keeps the memory alive. It needs the GIL to be made and destroyed.
class Array {
public:
    Array() = default;
    Array(const char *argument, nb::handle object, const TensorSpec &spec, Access access);

    void *data() const { return data_; }
    // The stream on which the array's library now queues its work. Null on a CPU, or if the library does not say.
    void *stream() const;

private:
    nb::dlpack::dltensor exchange(nb::handle object, bool &read_only);
    nb::dlpack::dltensor import(const char *argument, nb::handle object, Access access, bool &read_only);

    const ExchangeApi *api_ = nullptr;
    std::unique_ptr<ManagedTensor, void (*)(ManagedTensor *)> managed_{nullptr, nullptr};
    nb::ndarray<nb::ro> imported_;
    nb::dlpack::device device_;
    void *data_ = nullptr;
};

}  // namespace pooltune::python
