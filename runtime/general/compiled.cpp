#include "runtime/general/compiled.h"

extern "C" void (*const pooltune_general_x86_64[])();
extern "C" void (*const pooltune_general_x86_64_v3[])();
extern "C" void (*const pooltune_general_x86_64_v4[])();
extern "C" void (*const pooltune_general_cuda[])();
extern "C" void (*const pooltune_general_opencl[])();

namespace pooltune::internal::general {

const EntryPoint *entry_points(Target target) {
    if (is_gpu(target)) return target == Target::Cuda ? pooltune_general_cuda : pooltune_general_opencl;
    if (has_avx512(target)) return pooltune_general_x86_64_v4;
    return has_avx2(target) ? pooltune_general_x86_64_v3 : pooltune_general_x86_64;
}

}  // namespace pooltune::internal::general
