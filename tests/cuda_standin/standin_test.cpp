// Shows that each of the stand-in's checks can fail, and that its arithmetic is that of NVIDIA's PTX ISA.
#include <gmock/gmock.h>

#include <thread>

#include "runtime/gpu/cuda_driver.h"
#include "tests/cuda_standin/control.h"
#include "tests/cuda_standin/error.h"

namespace pooltune::standin {
namespace {

namespace cuda = internal::cuda;
using testing::HasSubstr;
using Triple = std::array<unsigned, 3>;

// Each thread has its index in %t, the address of its word of the output in %o, and that of its word of shared memory
// in %s. It ends by storing %x.
std::string kernel(const std::string &body, const std::string &directives = "") {
    return ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry test(.param .u64 out) " + directives + R"( {
        .reg .pred %p; .reg .b16 %h; .reg .b32 %t, %x, %y, %z, %w; .reg .b64 %o, %s, %d;
        mov.u32 %t, %tid.x; mul.wide.u32 %s, %t, 4; ld.param.u64 %o, [out]; add.s64 %o, %o, %s; mov.b32 %x, 0;
        )" +
           body + "\nst.global.b32 [%o], %x; ret; }";
}

class StandIn : public testing::Test {
protected:
    StandIn() {
        void *library = dlopen(POOLTUNE_CUDA_STANDIN, RTLD_NOW);
#define POOLTUNE_BIND(name, parameters) cu.name = reinterpret_cast<decltype(cu.name)>(dlsym(library, #name));
        POOLTUNE_CUDA_FUNCTIONS(POOLTUNE_BIND)
        steer.reset();
        EXPECT_EQ(cu.cuInit(0), 0);
        renew();
    }
    ~StandIn() override {
        cu.cuCtxDestroy_v2(context);
    }

    // A fault ruins its context.
    void renew() {
        if (context) cu.cuCtxDestroy_v2(context);
        EXPECT_EQ(cu.cuCtxCreate_v2(&context, 0, 0), 0);
        EXPECT_EQ(cu.cuStreamCreate(&stream, 0), 0);
        EXPECT_EQ(cu.cuMemAlloc_v2(&out, sizeof words), 0);
    }

    int load(const std::string &ptx) {
        cuda::Module loaded = nullptr;
        const int result = cu.cuModuleLoadDataEx(&loaded, ptx.c_str(), 0, nullptr, nullptr);
        return result ? result : cu.cuModuleGetFunction(&function, loaded, "test");
    }

    int launch(Triple grid = {1, 1, 1}, Triple block = {64, 1, 1}, unsigned shared_bytes = 256) {
        void *argument = &out;
        return cu.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared_bytes,
                                 stream, &argument, nullptr);
    }

    int fetch() {
        const int result = cu.cuMemcpyDtoHAsync_v2(words.data(), out, sizeof words, stream);
        return result ? result : cu.cuStreamSynchronize(stream);
    }

    // A result in words: "ok", or the error's name and the reason.
    std::string told(int result) {
        const char *name = "";
        cu.cuGetErrorName(result, &name);
        return result ? name + (" " + steer.last_error()) : "ok";
    }

    // Runs two warps in a fresh context.
    std::string run(const std::string &body) {
        renew();
        int result = load(kernel(body));
        if (!result) result = launch();
        return told(result ? result : fetch());
    }

    void expect_error(const std::string &body, const char *error, const char *reason) {
        EXPECT_THAT(run(body), testing::AllOf(HasSubstr(error), HasSubstr(reason))) << body;
    }

    void expect_values(std::initializer_list<std::pair<const char *, uint32_t>> cases) {
        for (const auto &[body, value] : cases) {
            EXPECT_EQ(run(body), "ok") << body;
            EXPECT_EQ(words[0], value) << body;
        }
    }

    Control &steer = control(POOLTUNE_CUDA_STANDIN);
    cuda::Driver cu;
    cuda::Context context = nullptr;
    cuda::Stream stream = nullptr;
    cuda::Function function = nullptr;
    cuda::Graph graph = nullptr;
    cuda::Pointer out = 0;
    std::array<uint32_t, 64> words{};
};

TEST_F(StandIn, RefusesWhatItDoesNotModel) {
    expect_error("add.ftz.f32 %x, %t, %t;", "INVALID_PTX", "line 7: unknown instruction 'add.ftz.f32'");
    expect_error("div.approx.f32 %x, %t, %t;", "INVALID_PTX", "unknown instruction");
    expect_error("atom.global.add.u32 %x, [%o], 1;", "INVALID_PTX", "unknown instruction");
    expect_error("add.s32 %x, %t;", "INVALID_PTX", "unknown form");
    expect_error("mov.u32 %x, %clock;", "INVALID_PTX", "unknown operand");
    expect_error("bra nowhere;", "INVALID_PTX", "unknown label");
}

TEST_F(StandIn, ChecksBoundsAndAlignment) {
    expect_error("ld.global.b32 %x, [%o+4];", "ILLEGAL_ADDRESS", "thread (63, 0, 0), at line 7, ld.global.b32");
    expect_error("st.global.b32 [%o+-4], %x;", "ILLEGAL_ADDRESS", "offset -4 of an allocation");
    expect_error("ld.global.b32 %x, [%s];", "ILLEGAL_ADDRESS", "no live device allocation");
    expect_error("st.shared.b32 [%s+4], %x;", "ILLEGAL_ADDRESS", "offset 256 of shared memory");
    expect_error(".local .align 4 .b8 stack[8]; st.local.b32 [stack+8], %x;", "ILLEGAL_ADDRESS", "local memory");
    expect_error("ld.global.b32 %x, [%o+2];", "MISALIGNED_ADDRESS", "thread (0, 0, 0)");
    expect_error("ld.global.v4.b32 {%x, %y, %z, %w}, [%o];", "MISALIGNED_ADDRESS", "thread (1, 0, 0)");
    expect_error("st.shared.v2.b32 [%s], {%x, %x};", "MISALIGNED_ADDRESS", "8 bytes");
    EXPECT_EQ(launch(), Code::misaligned_address) << "a fault should stay with its context";

    renew();
    EXPECT_EQ(cu.cuMemsetD8Async(out + 1, 0, sizeof words, stream), Code::invalid_value);
    EXPECT_EQ(load(kernel("")), 0);
    EXPECT_EQ(cu.cuMemFree_v2(out), 0);
    EXPECT_EQ(launch(), 0);
    EXPECT_EQ(cu.cuStreamSynchronize(stream), Code::illegal_address);
}

TEST_F(StandIn, ChecksSharedMemory) {
    const std::string write = "st.shared.b32 [%s], %t;", barrier = "bar.sync 0;";
    const std::string read_other = "xor.b64 %d, %s, 128; ld.shared.b32 %x, [%d];";
    EXPECT_EQ(run(write + barrier + read_other), "ok");
    EXPECT_EQ(words[1], 33);
    EXPECT_EQ(words[33], 1);
    expect_error(read_other, "LAUNCH_FAILED", "byte 128 of shared memory is uninitialised");
    expect_error(write + "xor.b64 %d, %s, 4; ld.shared.b32 %x, [%d];", "race", "another thread wrote");
    expect_error(write + barrier + read_other + "st.shared.b32 [%s], 99;", "race", "another thread");
    expect_error(write + barrier + "ld.shared.b32 %x, [0]; st.shared.b32 [%s], 99;", "race", "another thread read");
    expect_error("st.shared.b32 [0], %t;", "race", "another thread wrote");
    // Those that store one value may all read it back, but no other thread may.
    EXPECT_EQ(run("st.shared.b32 [0], 7; ld.shared.b32 %x, [0];"), "ok");
    expect_error("setp.lt.u32 %p, %t, 2; @%p st.shared.b32 [0], 7; ld.shared.b32 %x, [0];", "race", "thread (2, 0, 0)");
}

TEST_F(StandIn, ChecksThatThreadsMeet) {
    const std::string some_leave = "setp.ge.u32 %p, %t, 40; @%p bra end;";
    expect_error(some_leave + "bar.sync 0; end:", "divergent barrier", "40 of 64");
    expect_error(some_leave + "bar.sync 0; ret; end: bar.sync 0;", "divergent barrier", "40 of 64");
    expect_error(some_leave + "shfl.sync.down.b32 %x, %t, 1, 31, -1; end:", "LAUNCH_FAILED", "lane 8, which is absent");
    expect_error(some_leave + "shfl.sync.idx.b32 %x, %t, 0, 31, -1; end: bar.sync 0;", "divergent shuffle", "");
    expect_error("shfl.sync.idx.b32 %x, %t, 0, 31, 1;", "ILLEGAL_INSTRUCTION", "member mask");
    // Lanes that leave a loop at different times still shuffle together.
    EXPECT_EQ(run("loop: add.s32 %x, %x, 1; setp.le.u32 %p, %x, %t; @%p bra loop;"
                  "shfl.sync.bfly.b32 %x, %x, 31, 31, -1;"),
              "ok");
    for (unsigned t = 0; t < 64; t++) EXPECT_EQ(words[t], (t ^ 31) + 1);
}

TEST_F(StandIn, ChecksLaunchLimits) {
    const Triple one{1, 1, 1};
    steer.run_kernels(false);
    ASSERT_EQ(load(kernel("")), 0);
    EXPECT_EQ(launch({0x7fffffff, 65535, 65535}, {16, 1, 64}, 48 << 10), 0);
    EXPECT_THAT(told(launch({0x80000000, 1, 1})), HasSubstr("grid is too large"));
    EXPECT_THAT(told(launch({1, 65536, 1})), HasSubstr("grid is too large"));
    EXPECT_THAT(told(launch({1, 1, 0})), HasSubstr("empty"));
    EXPECT_THAT(told(launch(one, {1, 1, 65})), HasSubstr("block is too large"));
    EXPECT_THAT(told(launch(one, {33, 32, 1})), HasSubstr("more than 1024 threads"));
    EXPECT_THAT(told(launch(one, one, (48 << 10) + 1)), HasSubstr("48 KiB"));
    ASSERT_EQ(load(kernel("", ".maxntid 16, 4, 1")), 0);
    EXPECT_EQ(launch(), 0);
    EXPECT_THAT(told(launch(one, {65, 1, 1})), HasSubstr(".maxntid"));
    renew();
    EXPECT_EQ(launch(), Code::invalid_handle) << "the function went with its context";
}

TEST_F(StandIn, WorkWaitsInItsStream) {
    cuda::Stream other = nullptr;
    ASSERT_EQ(cu.cuStreamCreate(&other, cuda::stream_non_blocking), 0);
    ASSERT_EQ(load(kernel("mov.b32 %x, 7;")), 0);
    ASSERT_EQ(launch(), 0);
    // Only the legacy stream waits for a blocking one. Fresh memory is all ones.
    for (const cuda::Stream reader : {other, cuda::Stream{}}) {
        EXPECT_EQ(cu.cuMemcpyDtoHAsync_v2(words.data(), out, 4, reader), 0);
        EXPECT_EQ(cu.cuStreamSynchronize(reader), 0);
        EXPECT_EQ(words[0], reader ? 0xffffffff : 7);
    }
}

TEST_F(StandIn, ACaptureRunsOnlyWhenItsGraphIsLaunched) {
    ASSERT_EQ(cu.cuStreamBeginCapture_v2(stream, cuda::capture_mode_global), 0);
    int mode = cuda::capture_mode_relaxed;
    cu.cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(load(kernel("ld.global.b32 %x, [%o]; add.s32 %x, %x, 2;")), 0);
    cu.cuThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(launch(), 0);
    ASSERT_EQ(cu.cuStreamEndCapture(stream, &graph), 0);
    cuda::GraphExec executable = nullptr;
    ASSERT_EQ(cu.cuGraphInstantiateWithFlags(&executable, graph, 0), 0);
    for (const uint32_t value : {-1, 1, 3}) {
        EXPECT_EQ(fetch(), 0);
        EXPECT_EQ(words[0], value);
        EXPECT_EQ(cu.cuGraphLaunch(executable, stream), 0);
    }
}

TEST_F(StandIn, AnIllegalCallInvalidatesACapture) {
    const auto expect_illegal = [&](int error, const std::function<int()> &call) {
        ASSERT_EQ(cu.cuStreamBeginCapture_v2(stream, cuda::capture_mode_global), 0);
        EXPECT_EQ(call(), error);
        EXPECT_EQ(cu.cuStreamEndCapture(stream, &graph), Code::capture_invalidated);
    };
    cuda::Pointer more = 0;
    expect_illegal(Code::capture_unsupported, [&] { return cu.cuMemAlloc_v2(&more, 4); });
    expect_illegal(Code::capture_unsupported, [&] { return cu.cuMemFree_v2(out); });
    expect_illegal(Code::capture_unsupported, [&] { return cu.cuStreamSynchronize(stream); });
    expect_illegal(Code::capture_unsupported, [&] { return load(kernel("")); });
    expect_illegal(Code::capture_implicit, [&] { return cu.cuMemsetD8Async(out, 0, 4, nullptr); });
    expect_illegal(Code::capture_unsupported, [&] {
        int result = 0;
        std::thread([&] { result = cu.cuCtxSetCurrent(context) + cu.cuMemAlloc_v2(&more, 4); }).join();
        return result;
    });
    EXPECT_EQ(cu.cuStreamBeginCapture_v2(nullptr, cuda::capture_mode_global), Code::capture_unsupported);
}

TEST_F(StandIn, InjectsFailures) {
    ASSERT_EQ(load(kernel("")), 0);
    steer.fail("cuLaunchKernel", Code::launch_out_of_resources, 1);
    for (const int result : {0, 701, 0}) EXPECT_EQ(launch(), result);
    steer.fail("cuMemcpyDtoHAsync", Code::illegal_address);
    EXPECT_EQ(fetch(), Code::illegal_address);
    EXPECT_EQ(launch(), Code::illegal_address);
}

TEST_F(StandIn, FloatsFollowTheIsa) {
    expect_values({
        {"max.f32 %x, 0f7FC00000, 0fBF800000;", 0xbf800000},
        {"max.f32 %x, 0fBF800000, 0f7FC00000;", 0xbf800000},
        {"min.f32 %x, 0f7FC00000, 0f3F800000;", 0x3f800000},
        {"min.f32 %x, 0f3F800000, 0f7FC00000;", 0x3f800000},
        {"max.NaN.f32 %x, 0f7F800000, 0fFFC00001;", 0x7fffffff},
        {"min.NaN.f32 %x, 0f7FC00000, 0f3F800000;", 0x7fffffff},
        {"max.f32 %x, 0f80000000, 0f00000000;", 0},
        {"max.f32 %x, 0f00000000, 0f80000000;", 0},
        {"min.f32 %x, 0f00000000, 0f80000000;", 0x80000000},
        {"add.f32 %x, 0f7F800000, 0fFF800000;", 0x7fffffff},
        {"add.rn.f32 %x, 0f00000001, 0f00000002;", 3},
        {"div.rn.f32 %x, 0f3F800000, 0f40400000;", 0x3eaaaaab},
        {"fma.rn.f32 %x, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},  // Rounding the product would give 0.
    });
    // What each gives for 1 against 2, -0 against +0, 2 against 1, and NaN against 1.
    const std::pair<std::string, std::string> comparisons[] = {
        {"eq", "0100"},  {"ne", "1010"},  {"lt", "1000"},  {"le", "1100"},  {"gt", "0010"},
        {"ge", "0110"},  {"equ", "0101"}, {"neu", "1011"}, {"ltu", "1001"}, {"leu", "1101"},
        {"gtu", "0011"}, {"geu", "0111"}, {"num", "1110"}, {"nan", "0001"}};
    for (const auto &[name, expected] : comparisons) {
        std::string found;
        for (const char *operands :
             {"0f3F800000, 0f40000000", "0f80000000, 0f00000000", "0f40000000, 0f3F800000", "0f7FC00000, 0f3F800000"}) {
            EXPECT_EQ(run("setp." + name + ".f32 %p, " + operands + "; selp.b32 %x, 1, 0, %p;"), "ok");
            found += std::to_string(words[0]);
        }
        EXPECT_EQ(found, expected) << name;
    }
}

TEST_F(StandIn, IntegersFollowTheIsa) {
    expect_values({
        {"mul.hi.s32 %x, -7, 0x55555556;", 0xfffffffd},
        {"mul.hi.u32 %x, -7, 0x55555556;", 0x55555553},
        {"mul.wide.s32 %d, -7, 0x55555556; mov.b64 {%y, %x}, %d;", 0xfffffffd},
        {"mul.wide.u32 %d, -7, 0x55555556; mov.b64 {%y, %x}, %d;", 0x55555553},
        {"mul.wide.s16 %x, -300, 300;", 0xfffea070},
        {"mul.hi.u64 %d, -1, 0x1234567; cvt.u32.u64 %x, %d;", 0x1234566},
        {"mad.lo.s32 %x, 0x10001, 0x10001, 5;", 0x20006},
        {"div.s32 %x, -7, 2;", 0xfffffffd},
        {"rem.s32 %x, -7, 4;", 0xfffffffd},
        {"min.s32 %x, -5, 9;", 0xfffffffb},
        {"min.u32 %x, -5, 9;", 9},
        {"shr.s32 %x, -256, 40;", 0xffffffff},
        {"shr.u32 %x, -256, 4;", 0x0ffffff0},
        {"shl.b32 %x, 1, 32;", 0},
        {"bfe.s32 %x, 0xa50, 4, 8;", 0xffffffa5},
        {"bfi.b32 %x, 0xab, 0x11111111, 8, 8;", 0x1111ab11},
        {"prmt.b32 %x, 0x33221180, 0x77665544, 0x8714;", 0xff771144},
        {"shf.l.wrap.b32 %x, 0x12345678, 0x9abcdef0, 40;", 0xbcdef012},
        {"ld.global.s8 %x, [%o];", 0xffffffff},
        {"ld.global.u8 %x, [%o];", 0xff},
        {"max.NaN.f16x2 %x, 0x7e003c00, 0x3c004000;", 0x7fff4000},
        {"max.f16x2 %x, 0x7e003c00, 0x3c004000;", 0x3c004000},
        {"setp.lt.f16x2 %p|_, 0x40003c00, 0x3c004000; selp.b32 %x, 1, 2, %p;", 1},
        {"setp.num.f16x2 _|%p, 0x7e003c00, 0; selp.b32 %x, 1, 2, %p;", 2},
        {"cvt.rn.f16x2.f32 %x, 0f3F800000, 0fC0000000;", 0x3c00c000},
        {"st.global.b32 [%o], 7; atom.global.max.u32 %x, [%o], 9;", 7},
        {"st.global.b32 [%o], 7; atom.global.max.u32 %y, [%o], -1; ld.global.b32 %x, [%o];", 0xffffffff},
        {"st.global.b32 [%o], 7; atom.global.max.u32 %y, [%o], 3; ld.global.b32 %x, [%o];", 7},
    });
}

TEST_F(StandIn, ConversionsFollowTheIsa) {
    expect_values({
        {"cvt.rn.f32.s32 %x, 16777217;", 0x4b800000},  // Ties go to even.
        {"cvt.rn.f32.s32 %x, 16777219;", 0x4b800002},
        {"cvt.rn.f32.u32 %x, -1;", 0x4f800000},
        {"cvt.rzi.s32.f32 %x, 0fC0200000;", 0xfffffffe},  // -2.5
        {"cvt.rni.s32.f32 %x, 0fC0200000;", 0xfffffffe},
        {"cvt.rmi.s32.f32 %x, 0fC0200000;", 0xfffffffd},
        {"cvt.rzi.u32.f32 %x, 0fC0200000;", 0},
        {"cvt.rzi.s32.f32 %x, 0f7F800000;", 0x7fffffff},
        {"cvt.rzi.s32.f32 %x, 0f7FC00000;", 0},
        {"cvt.rn.f32.f64 %x, 0d3FF0000030000000;", 0x3f800002},
        {"mov.b32 %y, 0x1280; cvt.s32.s8 %x, %y;", 0xffffff80},
        {"mov.b32 %y, 0x18765; cvt.u16.u32 %h, %y; cvt.u32.u16 %x, %h;", 0x8765},
        {"cvt.s64.s32 %d, -2; mov.b64 {%y, %x}, %d;", 0xffffffff},
        {"cvt.u64.u32 %d, -2; mov.b64 {%y, %x}, %d;", 0},
        {"cvt.rn.f16.f32 %h, 0f477FF000; cvt.u32.u16 %x, %h;", 0x7c00},  // 65520 rounds to infinity.
        {"cvt.rn.f16.f32 %h, 0f33C00000; cvt.u32.u16 %x, %h;", 2},
        {"mov.b16 %h, 0x8001; cvt.f32.f16 %x, %h;", 0xb3800000},
    });
}

TEST_F(StandIn, ShufflesFollowTheIsa) {
    const auto expect_sources = [&](const std::string &shuffle, unsigned (*source)(unsigned)) {
        ASSERT_EQ(run("mov.b32 %x, %t; shfl.sync." + shuffle + ", -1;"), "ok");
        for (unsigned t = 0; t < 64; t++) EXPECT_EQ(words[t], source(t)) << shuffle << " in thread " << t;
    };
    expect_sources("down.b32 %x, %x, 3, 31", [](unsigned t) { return t % 32 < 29 ? t + 3 : t; });
    expect_sources("up.b32 %x, %x, 3, 0", [](unsigned t) { return t % 32 >= 3 ? t - 3 : t; });
    expect_sources("bfly.b32 %x, %x, 5, 31", [](unsigned t) { return t ^ 5; });
    expect_sources("idx.b32 %x, %x, 37, 31", [](unsigned t) { return t / 32 * 32 + 5; });
    // In segments of 8 lanes.
    expect_sources("down.b32 %x, %x, 3, 0x181f", [](unsigned t) { return t % 8 < 5 ? t + 3 : t; });
    expect_sources("up.b32 %x, %x, 3, 0x1800", [](unsigned t) { return t % 8 >= 3 ? t - 3 : t; });
    expect_sources("idx.b32 %x, %x, 10, 0x181f", [](unsigned t) { return t / 8 * 8 + 2; });
}

}  // namespace
}  // namespace pooltune::standin
