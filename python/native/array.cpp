#include "python/native/array.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <unordered_map>

#include "problem/text.h"

namespace pooltune::python {

using internal::concat;
using nb::dlpack::dltensor;
using nb::dlpack::dtype_code;

// DLPack 1's DLManagedTensorVersioned and DLPackExchangeAPI, which nanobind does not offer. Through them a PyTorch
// tensor takes a tenth of the time that its __dlpack__ does, and tells its stream.
struct ManagedTensor {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(ManagedTensor *);
    uint64_t flags;
    dltensor tensor;
};

struct ExchangeApi {
    uint32_t major, minor;
    const ExchangeApi *previous;
    void *allocator;
    int (*managed_from_object)(void *object, ManagedTensor **tensor);
    void *managed_to_object, *tensor_from_object;
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
};

namespace {

constexpr uint64_t read_only_flag = 1;
constexpr size_t huge_page = size_t{2} << 20;

struct Library {
    const ExchangeApi *api = nullptr;
    nb::handle is_neg;  // DLPack hands over the memory of PyTorch's lazily negated views as it is.
};

// A failed lookup is slow, so each type is asked once, and kept alive.
const Library &library_of(nb::handle type) {
    static std::unordered_map<PyObject *, Library> known;
    if (const auto found = known.find(type.ptr()); found != known.end()) return found->second;
    const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    const ExchangeApi *api = nullptr;
    if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
        api = static_cast<const ExchangeApi *>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    }
    while (api != nullptr && api->major != 1) api = api->previous;
    const Library library{api, nb::getattr(type, "is_neg", nb::none()).release()};
    return known[type.inc_ref().ptr()] = library;
}

nb::object helper(const char *name) {
    return nb::module_::import_("pooltune._arrays").attr(name);
}

std::string dtype_name(nb::dlpack::dtype dtype) {
    constexpr std::array kinds{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    return concat(dtype.code < kinds.size() ? kinds[dtype.code] : "a type of width ", int{dtype.bits},
                  dtype.lanes == 1 ? "" : concat("x", dtype.lanes));
}

std::string device_name(int32_t type) {
    if (type == nb::device::cpu::value) return "cpu";
    return type == nb::device::cuda::value ? "cuda" : concat("DLPack device type ", type);
}

bool is_on(Device device, int32_t type) {
    if (type == nb::device::cuda_managed::value) return device == Device::Cuda;
    if (type == nb::device::cuda_host::value) return device == Device::Cpu;
    return type == (device == Device::Cuda ? nb::device::cuda::value : nb::device::cpu::value);
}

std::string show(std::span<const int64_t> values) {
    return concat("(", internal::join(std::vector(values.begin(), values.end()), ", "), ")");
}

std::vector<int64_t> dense_strides(const std::vector<int64_t> &shape, Layout layout) {
    const bool last = layout == Layout::ChannelsLast;
    std::vector<int64_t> strides(shape.size(), 1);
    int64_t step = last ? std::max<int64_t>(shape[1], 1) : 1;
    for (size_t axis = shape.size(); axis-- > 0;) {
        if (last && axis == 1) continue;
        strides[axis] = step;
        step *= std::max<int64_t>(shape[axis], 1);
    }
    return strides;
}

// How to write a channels-last NumPy array of this many axes.
std::string transpose_advice(size_t axes) {
    std::string order = concat("0, ", axes - 1);
    for (size_t axis = 1; axis + 1 < axes; axis++) order += concat(", ", axis);
    return concat(
        "Arrays are indexed N, C, spatial in either layout, so with layout=\"channels_last\" one whose channels are "
        "its last axis goes in as a.transpose(",
        order, ")");
}

}  // namespace

TensorSpec::TensorSpec(std::vector<int64_t> shape, nb::dlpack::dtype dtype, Layout layout, Device device)
    : shape_(std::move(shape)),
      strides_(dense_strides(shape_, layout)),
      dtype_(dtype),
      layout_(layout),
      device_(device),
      bytes_(std::accumulate(shape_.begin(), shape_.end(), size_t{dtype.bits} / 8, std::multiplies<size_t>())) {}

void TensorSpec::check(const char *argument, const dltensor &tensor) const {
    if (tensor.dtype != dtype_) {
        throw nb::type_error(
            concat(argument, " holds ", dtype_name(tensor.dtype), ", but this plan needs ", dtype_name(dtype_))
                .c_str());
    }
    if (!is_on(device_, tensor.device.device_type)) {
        throw std::invalid_argument(concat(argument, " is on ", device_name(tensor.device.device_type),
                                           ", but this plan is for ", device_ == Device::Cuda ? "cuda" : "cpu"));
    }
    const std::span<const int64_t> shape(tensor.shape, tensor.ndim);
    if (!std::ranges::equal(shape, shape_)) {
        const bool permuted = std::ranges::is_permutation(shape, shape_);
        throw std::invalid_argument(concat(argument, " has shape ", show(shape), ", but this plan needs ", show(shape_),
                                           permuted ? ". " + transpose_advice(shape_.size()) : ""));
    }
    if (std::ranges::count(shape_, 0) > 0) return;
    std::vector<int64_t> implied;
    if (tensor.strides == nullptr) implied = dense_strides(shape_, Layout::ChannelsFirst);
    const std::span<const int64_t> strides(implied.empty() ? tensor.strides : implied.data(), tensor.ndim);
    for (size_t axis = 0; axis < shape_.size(); axis++) {
        if (shape_[axis] == 1 || strides[axis] == strides_[axis]) continue;
        throw std::invalid_argument(concat(argument, " has strides ", show(strides), " in elements, but layout ",
                                           layout_ == Layout::ChannelsLast ? "channels_last" : "channels_first",
                                           " needs ", show(strides_), ". ", transpose_advice(shape_.size())));
    }
}

nb::object TensorSpec::allocate(nb::handle like, nb::dlpack::device device) const {
    Allocator allocator = latest_;  // A copy, since another thread may run during any call of Python.
    if (!allocator.type.is(like.type()) || allocator.device_id != device.device_id) {
        allocator = {nb::borrow(like.type()),
                     helper("allocator")(like, shape_, strides_, dtype_name(dtype_), device_ == Device::Cpu),
                     device.device_id};
        latest_ = allocator;
    }
    return allocator.make();
}

void TensorSpec::advise_huge_pages(void *data) const {
    if (device_ != Device::Cpu || bytes_ < 2 * huge_page) return;
    const size_t skipped = -reinterpret_cast<uintptr_t>(data) % huge_page;
    madvise(static_cast<std::byte *>(data) + skipped, (bytes_ - skipped) / huge_page * huge_page, MADV_HUGEPAGE);
}

Array::Array(const char *argument, nb::handle object, const TensorSpec &spec, Access access, nb::handle stream) {
    const Library &library = library_of(object.type());
    api_ = library.api;
    bool read_only = false;
    const dltensor tensor = api_ != nullptr ? exchange(object, read_only)
                            : spec.device() == Device::Cpu
                                ? import(argument, object, access, read_only)
                                : import(argument, helper("ordered_before")(object, stream), access, read_only);
    if (read_only && access != Access::Read) throw std::invalid_argument(concat(argument, " is read-only"));
    spec.check(argument, tensor);
    if (access != Access::WriteNew && !library.is_neg.is_none() && nb::cast<bool>(library.is_neg(object))) {
        throw std::invalid_argument(concat(argument, " is a negated view: pass its resolve_neg()"));
    }
    device_ = tensor.device;
    data_ = static_cast<std::byte *>(tensor.data) + tensor.byte_offset;
    if (access == Access::WriteNew) spec.advise_huge_pages(data_);
}

dltensor Array::exchange(nb::handle object, bool &read_only) {
    ManagedTensor *managed = nullptr;
    if (api_->managed_from_object(object.ptr(), &managed) != 0) nb::raise_python_error();
    managed_ = {managed, [](ManagedTensor *owned) {
                    if (owned->deleter != nullptr) owned->deleter(owned);
                }};
    read_only = (managed->flags & read_only_flag) != 0;
    return managed->tensor;
}

dltensor Array::import(const char *argument, nb::handle object, Access access, bool &read_only) {
    const auto attempt = [&](nb::handle source) {
        nb::ndarray<> writable;
        read_only = access == Access::Read || !nb::try_cast(source, writable, false);
        if (!read_only) imported_ = nb::ndarray<nb::ro>(writable);
        return !read_only || nb::try_cast(source, imported_, false);
    };
    nb::dlpack::dtype dtype;
    if (!object.is_none() && attempt(object)) {
        dtype = imported_.dtype();
    } else if (const nb::object bits = helper("bfloat16_bits")(object); !bits.is_none() && attempt(bits)) {
        dtype = {static_cast<uint8_t>(dtype_code::Bfloat), 16, 1};
    } else if (object.is_none()) {
        throw nb::type_error(concat(argument, " is missing, but this plan's operator needs it").c_str());
    } else {
        throw nb::type_error(concat(argument, " is a ", nb::inst_name(object).c_str(),
                                    " that DLPack cannot share: it must be an array of numbers in native byte order")
                                 .c_str());
    }
    return {.data = imported_.data_handle(),
            .device = {imported_.device_type(), imported_.device_id()},
            .ndim = static_cast<int32_t>(imported_.ndim()),
            .dtype = dtype,
            .shape = const_cast<int64_t *>(imported_.shape_ptr()),
            .strides = const_cast<int64_t *>(imported_.stride_ptr()),
            .byte_offset = imported_.byte_offset()};
}

void *Array::stream() const {
    void *stream = nullptr;
    if (api_ == nullptr || is_on(Device::Cpu, device_.device_type)) return stream;
    if (api_->current_stream(device_.device_type, device_.device_id, &stream) != 0) nb::raise_python_error();
    return stream;
}

}  // namespace pooltune::python
