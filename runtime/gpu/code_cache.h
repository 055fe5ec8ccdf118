// Gives each GPU kernel's text to the driver once for each place that runs it, however many plans and threads ask.
// A *place* is a CUDA context, or an OpenCL context and device.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace pooltune::internal {

// `Loaded` has a type Place, and a constructor from a place, the code and its entry's name.
template <class Loaded>
class CodeCache {
public:
    class Code {
    public:
        Code(std::string text, const char *entry) : text_(std::move(text)), entry_(entry) {}

        // Takes no lock once the code is loaded there. If loading throws, the next call tries again.
        const Loaded &in(const typename Loaded::Place &place) {
            if (const Loaded *found = find(place)) return *found;
            const std::lock_guard lock(loading_);
            if (const Loaded *found = find(place)) return *found;
            owner_.reset(new Node{place, Loaded(place, text_.c_str(), entry_.c_str()), std::move(owner_)});
            newest_.store(owner_.get(), std::memory_order_release);
            return owner_->loaded;
        }

        std::string_view text() const { return text_; }

    private:
        struct Node {
            typename Loaded::Place place;
            Loaded loaded;
            std::unique_ptr<Node> older;
        };

        const Loaded *find(const typename Loaded::Place &place) const {
            const Node *node = newest_.load(std::memory_order_acquire);
            while (node != nullptr && node->place != place) node = node->older.get();
            return node == nullptr ? nullptr : &node->loaded;
        }

        std::string text_, entry_;
        std::mutex loading_;
        std::unique_ptr<Node> owner_;
        std::atomic<const Node *> newest_{nullptr};
    };

    // Goes by the text and not its address: a library may be unloaded, and another mapped in its place.
    Code &intern(std::string text, const char *entry) {
        const std::lock_guard lock(mutex_);
        if (const auto found = codes_.find(text); found != codes_.end()) return *found->second;
        auto code = std::make_unique<Code>(std::move(text), entry);
        const std::string_view key = code->text();
        return *codes_.emplace(key, std::move(code)).first->second;
    }

private:
    std::mutex mutex_;
    std::map<std::string_view, std::unique_ptr<Code>> codes_;
};

}  // namespace pooltune::internal
