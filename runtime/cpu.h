// What the runtime asks of the CPU itself, for each architecture.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include <cstdint>

namespace pooltune::internal {

#if defined(__x86_64__)

// The thread's MXCSR.
struct FloatMode {
    using Bits = unsigned;
    static constexpr Bits standard = _MM_MASK_MASK, flags = _MM_EXCEPT_MASK;
    static Bits get() { return _mm_getcsr(); }
    static void set(Bits bits) { _mm_setcsr(bits); }
};

inline void pause_spinning() {
    _mm_pause();
}

#else

// The thread's FPCR. Its flags are in a register of their own.
struct FloatMode {
    using Bits = uint64_t;
    static constexpr Bits standard = 0, flags = 0;
    static Bits get() {
        Bits bits = 0;
        asm volatile("mrs %0, fpcr" : "=r"(bits));
        return bits;
    }
    static void set(Bits bits) { asm volatile("msr fpcr, %0" : : "r"(bits) : "memory"); }
};

inline void pause_spinning() {
    asm volatile("yield");
}

#endif

// Kernels promise to keep denormals and to give the same bits on any thread, whatever mode the host left it in.
class DefaultFloatMode {
public:
    DefaultFloatMode() {
        if (differs()) FloatMode::set(FloatMode::standard);
    }
    DefaultFloatMode(const DefaultFloatMode &) = delete;
    DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;
    ~DefaultFloatMode() {
        if (differs()) FloatMode::set(before_);
    }

private:
    bool differs() const { return (before_ & ~FloatMode::flags) != FloatMode::standard; }
    FloatMode::Bits before_ = FloatMode::get();
};

}  // namespace pooltune::internal
