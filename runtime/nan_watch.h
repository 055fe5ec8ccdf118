// x86's max and its ordered compares raise the invalid-operation flag on any NaN, quiet or not. So code that ignores
// NaN, at half the instructions, can be told afterwards that it has to be redone.
#pragma once

#include <limits>

#include "problem/window.h"
#include "runtime/cpu.h"

namespace pooltune::internal {

#if defined(__x86_64__)

// Needs exceptions masked, as dispatch() leaves them. The thread's flag ends as it began.
class NanWatch {
public:
    NanWatch() { set_flag(0); }
    NanWatch(const NanWatch &) = delete;
    NanWatch &operator=(const NanWatch &) = delete;
    ~NanWatch() { set_flag(before_); }

    // Emulators such as Valgrind keep no flags.
    static bool works() {
        static const bool verdict = [] {
            const NanWatch watch;
            __m128 value = _mm_set1_ps(std::numeric_limits<float>::quiet_NaN());
            asm volatile("maxps %1, %0" : "+x"(value) : "x"(_mm_setzero_ps()));
            return is_raised();
        }();
        return verdict;
    }

    // Whether a NaN has been compared since the watch began. Outside a watch, anything may have raised the flag.
    static bool is_raised() { return (_mm_getcsr() & _MM_EXCEPT_INVALID) != 0; }

private:
    static void set_flag(unsigned flag) {
        if (const unsigned now = _mm_getcsr(); (now & _MM_EXCEPT_INVALID) != flag) _mm_setcsr(now ^ _MM_EXCEPT_INVALID);
    }

    unsigned before_ = _mm_getcsr() & _MM_EXCEPT_INVALID;
};

#else

// Arm's max keeps NaN and raises no flag for it, so there only exact kernels run.
class [[maybe_unused]] NanWatch {
public:
    static bool works() { return false; }
    static bool is_raised() { return true; }
};

#endif

// Calls run(units, exact) so that in the end, every unit has been run exactly or has met no NaN. A first short piece
// saves doing everything twice where NaN is everywhere.
template <class Run>
void run_watching_for_nan(Range units, Run run) {
    if (!NanWatch::works()) return run(units, true);
    const NanWatch watch;
    const int64_t split = units.begin + units.size() / 8;
    if (split > units.begin) {
        run(Range{units.begin, split}, false);
        if (NanWatch::is_raised()) return run(units, true);
    }
    run(Range{split, units.end}, false);
    if (NanWatch::is_raised()) run(Range{split, units.end}, true);
}

}  // namespace pooltune::internal
