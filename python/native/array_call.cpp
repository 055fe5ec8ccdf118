#include "python/native/array_call.h"

#include <dlfcn.h>

#include <optional>

#include "problem/text.h"

namespace pooltune::python {
namespace {

using internal::concat;

constexpr uintptr_t last_default_stream = 2;

// Managed memory belongs to no one GPU.
std::optional<int> gpu_of(const Array &array) {
    const nb::dlpack::device device = array.device();
    return device.device_type == nb::device::cuda::value ? std::optional(device.device_id) : std::nullopt;
}

// That of this thread's context, if it has one. Making the plan has loaded the driver.
std::optional<int> current_gpu() {
    static const auto get =
        reinterpret_cast<int (*)(int *)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "cuCtxGetDevice"));
    int gpu = 0;
    return get != nullptr && get(&gpu) == 0 ? std::optional(gpu) : std::nullopt;
}

}  // namespace

ArrayCall::ArrayCall(const char *argument, nb::handle source, const TensorSpec &spec, nb::handle stream)
    : source_name_(argument), source_(source), stream_object_(nb::borrow(stream)) {
    if (!stream.is_none() && PyLong_Check(stream.ptr()) == 0) {
        throw nb::type_error(concat("stream is a ", nb::inst_name(stream).c_str(),
                                    ", but it must be an integer, such as a PyTorch stream's cuda_stream")
                                 .c_str());
    }
    add(argument, source, spec, Access::Read);
    stream_ = stream.is_none() ? arrays_[0].stream() : PyLong_AsVoidPtr(stream.ptr());
    if (PyErr_Occurred() != nullptr) nb::raise_python_error();
    if (spec.device() == Device::Cpu) return;
    stream_object_ = nb::int_(reinterpret_cast<uintptr_t>(stream_));

    const std::optional<int> gpu = gpu_of(arrays_[0]);
    if (!gpu || reinterpret_cast<uintptr_t>(stream_) > last_default_stream) return;
    if (const int current = current_gpu().value_or(*gpu); current != *gpu) {
        throw std::invalid_argument(concat(argument, " is on GPU ", *gpu, ", but the default stream is on GPU ",
                                           current, ": make its GPU the current one, or give a stream of that GPU"));
    }
}

void *ArrayCall::read(const char *argument, nb::handle object, const TensorSpec &spec) {
    return add(argument, object, spec, Access::Read);
}

ArrayCall::Output ArrayCall::write(const char *argument, nb::handle out, const TensorSpec &spec) {
    const nb::object object = out.is_none() ? spec.allocate(source_, arrays_[0].device()) : nb::borrow(out);
    return {object, add(argument, object, spec, out.is_none() ? Access::WriteNew : Access::Write)};
}

void *ArrayCall::add(const char *argument, nb::handle object, const TensorSpec &spec, Access access) {
    const Array &array = arrays_.at(count_++) = Array(argument, object, spec, access, stream_object_);
    const std::optional<int> gpu = gpu_of(array), first = gpu_of(arrays_[0]);
    if (gpu && first && *gpu != *first) {
        throw std::invalid_argument(
            concat(argument, " is on GPU ", *gpu, ", but ", source_name_, " is on GPU ", *first));
    }
    return array.data();
}

}  // namespace pooltune::python
