// Things that a call needs to itself, such as scratch memory.
#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace pooltune::internal {

// Makes a new T, which may be an array, only when more calls overlap than ever have before. It takes no lock, so no
// call waits for another, and a fork leaves none held.
template <class T>
class Lender {
    using Pointer = std::remove_extent_t<T> *;

public:
    struct GiveBack {
        Lender *lender = nullptr;
        void operator()(Pointer item) const {
            for (std::atomic<Pointer> &slot : lender->idle_) {
                Pointer empty = nullptr;
                if (slot.compare_exchange_strong(empty, item)) return;
            }
            std::default_delete<T>()(item);
        }
    };
    using Loan = std::unique_ptr<T, GiveBack>;

    Lender() = default;
    Lender(const Lender &) = delete;
    Lender &operator=(const Lender &) = delete;
    ~Lender() {
        for (std::atomic<Pointer> &slot : idle_) std::default_delete<T>()(slot.load());
    }

    // `make` returns a std::unique_ptr<T>.
    Loan borrow(const auto &make) {
        for (std::atomic<Pointer> &slot : idle_) {
            if (slot.load(std::memory_order_relaxed) == nullptr) continue;
            if (Pointer item = slot.exchange(nullptr)) return Loan(item, {this});
        }
        return Loan(make().release(), {this});
    }

private:
    std::array<std::atomic<Pointer>, 256> idle_{};
};

}  // namespace pooltune::internal
