// Memory for tensors under test.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace pooltune::internal {

// Throws std::runtime_error if `bytes` exceed the free memory, so that `activity` is refused instead of killed.
void require_memory(double bytes, std::string_view activity);

// Which guard a tensor lies against. No tensor can touch both, so a thorough test runs twice.
enum class Edge { Start, End };

// Zeroed pages between two unmapped guards, on which any access faults.
class GuardedBuffer {
public:
    explicit GuardedBuffer(size_t bytes);
    GuardedBuffer(const GuardedBuffer &) = delete;
    GuardedBuffer &operator=(const GuardedBuffer &) = delete;
    ~GuardedBuffer();

    // Whole pages, so at least the bytes asked for.
    std::span<std::byte> all() const { return usable_; }
    // `bytes` of it, `gap` bytes away from one guard.
    std::span<std::byte> against(Edge edge, size_t bytes, size_t gap = 0) const {
        return usable_.subspan(edge == Edge::Start ? gap : usable_.size() - bytes - gap, bytes);
    }

private:
    std::span<std::byte> usable_;
};

inline std::span<float> as_floats(std::span<std::byte> bytes) {
    return {reinterpret_cast<float *>(bytes.data()), bytes.size() / sizeof(float)};
}

}  // namespace pooltune::internal
