// Things that a call needs to itself, such as scratch memory.
#pragma once

#include <array>
#include <atomic>
#include <memory>

namespace pooltune::internal {

// Makes a new T only when more calls overlap than ever have before. It takes no lock, so no
// call waits for another, and a fork leaves none held.
template <class T>
class Lender {
public:
    struct GiveBack {
        Lender *lender = nullptr;
        void operator()(T *item) const {
            for (std::atomic<T *> &slot : lender->idle_) {
                T *empty = nullptr;
                if (slot.compare_exchange_strong(empty, item)) return;
            }
            delete item;
        }
    };
    using Loan = std::unique_ptr<T, GiveBack>;

    Lender() = default;
    Lender(const Lender &) = delete;
    Lender &operator=(const Lender &) = delete;
    ~Lender() {
        for (std::atomic<T *> &slot : idle_) delete slot.load();
    }

    // `make` returns a std::unique_ptr<T>.
    Loan borrow(const auto &make) {
        for (std::atomic<T *> &slot : idle_) {
            if (slot.load(std::memory_order_relaxed) == nullptr) continue;
            if (T *item = slot.exchange(nullptr)) return Loan(item, {this});
        }
        return Loan(make().release(), {this});
    }

private:
    std::array<std::atomic<T *>, 256> idle_{};
};

}  // namespace pooltune::internal
