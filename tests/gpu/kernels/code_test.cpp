// The code of default CUDA kernels for real layers, which are too large to run without a GPU.
#include <gmock/gmock.h>

#include "tests/gpu/kernels/ptx.h"
#include "tests/tuned/built_kernel.h"
#include "tests/tuned/cases.h"

namespace pooltune::internal {
namespace {

using testing::ElementsAre;
using testing::Key;
using testing::Pair;

struct Layer {
    const char *title;
    Request request;
    Pass pass;
    int load_bits, store_bits;  // Of the widest load and of every store of a result.
    int position_bits = 0;      // Of every store of saved positions.
};

std::vector<Layer> layers() {
    constexpr Pass forward = Pass::Forward, training = Pass::ForwardTraining, backward = Pass::Backward;
    const auto stem = [](Layout layout) { return sliding(Op::Max, layout, {128, 64, 112, 112}, {3}, 2, 1); };
    const auto typed = [](DataType dtype, Request request) {
        request.dtype = dtype;
        return request;
    };
    return {
        {"HalvesAlongChannels", typed(DataType::F16, stem(last)), training, 128, 128, 64},
        {"BytesAlongChannels", typed(DataType::I8, stem(last)), forward, 64, 64},
        {"DoublesAlongChannels", typed(DataType::F64, stem(last)), forward, 128, 128},
        {"GlobalFromXY", typed(DataType::BF16, global(Op::Max, first, {32, 1024, 1024})), Pass::BackwardFromXY, 128,
         128},
        {"StemAlongRows", stem(first), forward, 128, 64},
        {"StemAlongRowsBackward", stem(first), backward, 64, 128},
        {"StemAlongChannels", stem(last), training, 128, 128, 32},
        {"StemAlongChannelsBackward", stem(last), backward, 128, 128},
        {"OddRows", sliding(Op::Max, first, {256, 192, 27, 27}, {3}, 2, 0), training, 32, 32, 8},
        {"WideWindow", sliding(Op::Max, last, {32, 512, 19, 19}, {13}, 1, 6), forward, 128, 128},
        {"Average", sliding(Op::Avg, last, {128, 288, 35, 35}, {3}, 1, 1), backward, 128, 128},
        {"GlobalAlongRows", global(Op::Max, first, {32, 1024, 1024}), forward, 128, 32},
        {"GlobalAlongChannels", global(Op::Max, last, {32, 1024, 1024}), training, 128, 128, 64},
        {"GlobalBackward", global(Op::Avg, first, {64, 144, 56, 56}), backward, 32, 128},
    };
}

class DefaultCudaKernel : public testing::TestWithParam<size_t> {};

TEST_P(DefaultCudaKernel, HasWideAccessesAndAssemblesWithoutSpills) {
    const Layer layer = layers()[GetParam()];
    const KernelSpec spec{make_view(resolve(layer.request)), layer.pass, Target::Cuda};
    const Schedule schedule = Space(spec).default_schedule();
    SCOPED_TRACE(to_string(schedule));
    const BuiltKernel kernel(layer.request, spec, schedule);
    const pooltune_gpu_launch launch = kernel.gpu_launch(spec.view.outer);

    const std::map<int, int> loads = access_bits(launch.code, "ld.global");
    ASSERT_FALSE(loads.empty());
    EXPECT_EQ(loads.rbegin()->first, layer.load_bits);
    const auto aligned_bits = [&](int role) {
        return 8 * std::max<int64_t>(launch.alignment[role], element_bytes(spec.view.dtype));
    };
    EXPECT_GE(aligned_bits(layer.pass == Pass::BackwardFromXY ? POOLTUNE_GPU_X : POOLTUNE_GPU_SOURCE), layer.load_bits);
    std::map<int, int> stores = access_bits(launch.code, "st.global");
    EXPECT_EQ(stores.erase(layer.position_bits), layer.position_bits == 0 ? 0U : 1U);
    EXPECT_THAT(stores, ElementsAre(Key(layer.store_bits)));
    EXPECT_EQ(aligned_bits(POOLTUNE_GPU_RESULT), layer.store_bits);

    EXPECT_EQ(forbidden_instruction(launch.code), "");
    if (!has_ptxas()) GTEST_SKIP() << "there is no ptxas in PATH to assemble the kernel";
    EXPECT_EQ(assembly_trouble(launch.code), "");
}

INSTANTIATE_TEST_SUITE_P(Layers, DefaultCudaKernel, testing::Range<size_t>(0, layers().size()),
                         [](const auto &info) { return layers()[info.param].title; });

TEST(PtxChecks, SeeWhatTheyLookFor) {
    EXPECT_EQ(forbidden_instruction("// .ftz\n add.f32 %r1, %r2, %r3;\n @%p1 add.ftz.f32 %r1, %r2, %r3;"),
              "add.ftz.f32");
    EXPECT_EQ(forbidden_instruction("red.global.add.f32 [%rd1], %r1;"), "red.global.add.f32");
    EXPECT_THAT(access_bits("ld.global.nc.v2.b64 a;\nld.global.v4.f32 b;\nld.global.u8 c;\nst.global.b32 d;", "ld."),
                ElementsAre(Pair(8, 1), Pair(128, 2)));
    EXPECT_NE(assembly_trouble("not PTX"), "");
}

}  // namespace
}  // namespace pooltune::internal
