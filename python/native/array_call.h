// The arrays of one call, which share a device and a stream.
#pragma once

#include <array>

#include "python/native/array.h"

namespace pooltune::python {

class ArrayCall {
public:
    struct Output {
        nb::object object;
        void *data;
    };

    // The source decides the device, the library of new arrays and, if `stream` is None, the stream.
    ArrayCall(const char *argument, nb::handle source, const TensorSpec &spec, nb::handle stream);

    void *source() const { return arrays_[0].data(); }
    void *stream() const { return stream_; }
    // These keep the memory alive for as long as the call.
    void *read(const char *argument, nb::handle object, const TensorSpec &spec);
    // The caller's `out`, or a new array if that is None.
    Output write(const char *argument, nb::handle out, const TensorSpec &spec);

private:
    void *add(const char *argument, nb::handle object, const TensorSpec &spec, Access access);

    const char *source_name_;
    nb::handle source_;
    nb::object stream_object_;
    void *stream_ = nullptr;
    std::array<Array, 4> arrays_;
    size_t count_ = 0;
};

}  // namespace pooltune::python
