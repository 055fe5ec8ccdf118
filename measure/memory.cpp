#include "measure/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <limits>
#include <system_error>

#include "problem/arithmetic.h"
#include "problem/text.h"

namespace pooltune::internal {
namespace {

constexpr size_t guard_bytes = size_t{16} << 20;  // A stray row or plane would step over a single page.

double free_memory() {
    double bytes = std::numeric_limits<double>::infinity();
    std::ifstream meminfo("/proc/meminfo");
    for (std::string word; meminfo >> word;) {
        if (double kib = 0; word == "MemAvailable:" && meminfo >> kib) bytes = kib * 1024;
    }
    if (double limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) bytes = std::min(bytes, limit);
    return bytes;
}

std::string in_mib(double bytes) {
    return concat(std::llround(bytes / (1 << 20)), " MiB");
}

}  // namespace

void require_memory(double bytes, std::string_view activity) {
    const double available = free_memory();
    if (bytes <= available) return;
    throw std::runtime_error(concat(activity, " needs ", in_mib(bytes), " of memory, but only ", in_mib(available),
                                    " is free. A kernel tuned at a smaller batch runs at any batch"));
}

GuardedBuffer::GuardedBuffer(size_t bytes) {
    const size_t size = round_up(static_cast<int64_t>(bytes), sysconf(_SC_PAGESIZE));
    const auto fail = [&](int error) {
        throw std::system_error(error, std::generic_category(), concat("cannot map ", bytes, " bytes"));
    };
    void *mapping = mmap(nullptr, size + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) fail(errno);
    usable_ = {static_cast<std::byte *>(mapping) + guard_bytes, size};
    if (mprotect(usable_.data(), size, PROT_READ | PROT_WRITE) != 0) {
        const int error = errno;
        munmap(mapping, size + 2 * guard_bytes);
        fail(error);
    }
    // Small pages land on different cache sets in each process, and so move the timings. Only a hint.
    madvise(usable_.data(), size, MADV_HUGEPAGE);
}

GuardedBuffer::~GuardedBuffer() {
    munmap(usable_.data() - guard_bytes, usable_.size() + 2 * guard_bytes);
}

}  // namespace pooltune::internal
