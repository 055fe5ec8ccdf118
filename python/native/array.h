// A caller's array, borrowed through DLPack, and what a plan requires of it.
#pragma once

#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "pooltune/pooltune.hpp"

namespace pooltune::python {

namespace nb = nanobind;

enum class Access { Read, Write, WriteNew };  // The last is of an array that TensorSpec::allocate made.

// One of a plan's tensors. Its shape is N, C, spatial... whatever the layout.
class TensorSpec {
public:
    TensorSpec(std::vector<int64_t> shape, nb::dlpack::dtype dtype, Layout layout, Device device);

    // Throws TypeError or ValueError, naming the argument, unless `tensor` is exactly this.
    void check(const char *argument, const nb::dlpack::dltensor &tensor) const;
    // A new array of the same library as `like`, which is on `device`.
    nb::object allocate(nb::handle like, nb::dlpack::device device) const;
    // Asks for huge pages under a large new array. Its page faults would otherwise take several times as long as a
    // pass.
    void advise_huge_pages(void *data) const;
    Device device() const { return device_; }

private:
    std::vector<int64_t> shape_, strides_;
    nb::dlpack::dtype dtype_;
    Layout layout_;
    Device device_;
    size_t bytes_;

    struct Allocator {
        nb::object type, make;
        int32_t device_id = 0;
    };
    mutable Allocator latest_;
};

struct ExchangeApi;
struct ManagedTensor;

// Keeps the memory alive. It needs the GIL to be made and destroyed.
class Array {
public:
    Array() = default;
    // `stream` is the call's, or None.
    Array(const char *argument, nb::handle object, const TensorSpec &spec, Access access, nb::handle stream);

    void *data() const { return data_; }
    nb::dlpack::device device() const { return device_; }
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
