#include "runtime/gpu/opencl_program.h"

#include "runtime/failure.h"

namespace pooltune::internal::opencl {
namespace {

std::string build_log(ProgramHandle program, Device device) {
    size_t bytes = 0;
    POOLTUNE_OPENCL(clGetProgramBuildInfo, program, device, program_build_log, 0, nullptr, &bytes);
    std::string log(bytes, '\0');
    POOLTUNE_OPENCL(clGetProgramBuildInfo, program, device, program_build_log, bytes, log.data(), nullptr);
    return log;
}

Owned<ProgramHandle> build(Context context, Device device, const char *source) {
    if (std::string_view(source).find("cl_khr_fp64") != std::string_view::npos &&
        info<uint64_t>(driver().clGetDeviceInfo, device, device_double_fp_config) == 0) {
        throw Failure(POOLTUNE_INVALID_ARGUMENT, "dtype is f64, but the queue's device has no doubles (cl_khr_fp64)");
    }
    auto program = POOLTUNE_OPENCL_CREATE(clCreateProgramWithSource, clReleaseProgram, context, 1, &source, nullptr);
    // Division is otherwise allowed 2.5 units of error. Some compilers print their warnings, which a guest must not.
    const bool exact = (info<uint64_t>(driver().clGetDeviceInfo, device, device_single_fp_config) &
                        fp_correctly_rounded_divide_sqrt) != 0;
    const char *options = exact ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    const Result result = driver().clBuildProgram(program.get(), 1, &device, options, nullptr, nullptr);
    if (result != success) fail(result, "clBuildProgram", build_log(program.get(), device).c_str());
    return program;
}

}  // namespace

Program::Program(const Place &place, const char *source, const char *entry)
    : program_(build(place.first, place.second, source)), entry_(entry) {}

Lender<KernelObject>::Loan Program::borrow_kernel() const {
    return kernels_.borrow([&] {
        return std::make_unique<KernelObject>(
            KernelObject{POOLTUNE_OPENCL_CREATE(clCreateKernel, clReleaseKernel, program_.get(), entry_.c_str())});
    });
}

}  // namespace pooltune::internal::opencl
