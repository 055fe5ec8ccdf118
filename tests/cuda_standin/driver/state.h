// Everything that the driver remembers, under one lock.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "tests/cuda_standin/control.h"
#include "tests/cuda_standin/error.h"
#include "tests/cuda_standin/ptx/memory.h"
#include "tests/cuda_standin/ptx/program.h"

namespace pooltune::standin {

constexpr int max_devices = 2;
constexpr unsigned max_block_threads = 1024;
constexpr size_t max_shared_bytes = 48 << 10;

// The objects behind one type of handle. No handle is used twice, so a stale one is always refused.
template <class Handle, class Object>
class Handles {
public:
    Handle add(std::shared_ptr<Object> object) {
        const auto handle = reinterpret_cast<Handle>(next += 16);
        objects[handle] = std::move(object);
        return handle;
    }
    const std::shared_ptr<Object> &at(Handle handle) const {
        const auto found = objects.find(handle);
        require(found != objects.end(), Code::invalid_handle, "the handle is unknown, or its object was destroyed");
        return found->second;
    }
    void remove(Handle handle) {
        at(handle);
        objects.erase(handle);
    }
    template <class Predicate>
    void remove_if(Predicate matches) {
        std::erase_if(objects, [&](const auto &entry) { return matches(*entry.second); });
    }

private:
    std::map<Handle, std::shared_ptr<Object>> objects;
    uintptr_t next = 0x1000;
};

struct Context;
struct Stream;

// Does a piece of device work, and returns the nanoseconds to charge for it.
using Work = std::function<double()>;

struct Graph {
    uint64_t context_id;
    std::vector<Work> nodes;
};

enum class CaptureMode : uint8_t { global, thread_only, relaxed };

struct Capture {
    CaptureMode mode;
    std::thread::id thread;
    std::vector<Work> nodes{};
    bool invalidated = false;
};

struct Stream {
    struct Item {
        Work work;
        std::vector<std::pair<std::shared_ptr<Stream>, uint64_t>> after;  // Other streams, and how many of their items.
    };

    Context *context;
    bool blocking;  // Whether it takes turns with the legacy default stream.
    std::deque<Item> queue{};
    uint64_t submitted = 0;
    std::optional<Capture> capture{};
};

struct Context {
    uint64_t id = 0;  // Zero while destroyed.
    int device = 0;
    int retained = 0;  // For a primary context.
    std::optional<Error> fault{};
    double nanoseconds = 0;
    std::vector<std::shared_ptr<Stream>> streams{};  // The first is the legacy default stream.
    std::map<std::thread::id, std::shared_ptr<Stream>> thread_streams{};
};

inline bool is_legacy(const Stream &stream) {
    return &stream == stream.context->streams.front().get();
}

struct Event {
    Context *context;
    bool timed;
    // Of the last recording, if any: negative until the stream gets there.
    std::shared_ptr<double> nanoseconds{};
};

struct Module {
    Context *context;
    std::vector<Kernel> kernels;
};

struct Function {
    std::shared_ptr<Module> owner;
    const Kernel *kernel;
};

struct Injection {
    std::string function;
    int error, skip;
};

struct State {
    std::mutex mutex;
    int devices = 0;  // Until cuInit.
    // The primary contexts come first. A new context takes the place, and so the handle, of a destroyed one, as it
    // may in the real driver.
    std::deque<Context> contexts{max_devices};
    uint64_t last_context_id = 0;
    GlobalMemory memory;
    Handles<void *, Stream> streams;
    Handles<void *, Event> events;
    Handles<void *, Module> modules;
    Handles<void *, Function> functions;
    Handles<void *, Graph> graphs, executables;

    Counters counters;
    LaunchInfo last_launch;
    std::string last_error;
    std::vector<Injection> injections;
    bool runs_kernels = true;
};

State &state();

// Invented prices, so that more work takes longer and the same work takes the same time. They describe no GPU.
constexpr double nanoseconds_per_operation = 2000, nanoseconds_per_instruction = 1, nanoseconds_per_byte = 0.1;

// In devices.cpp.
void check_device(int device);

// In contexts.cpp. These throw the context's fault, if it has one.
Context &current_context();
void check_usable(const Context &context);
// Makes every later call in the current context, if there is one, fail with `error`.
void ruin_current_context(const Error &error);

// In streams.cpp.
Stream &find_stream(void *handle);
void submit(Stream &stream, Work work);
// Runs all that was submitted. A fault is left in the context.
void finish(Context &context);

// In graphs.cpp. When these throw, they invalidate the captures that are the cause.
void check_unsafe_call_allowed();  // Whether the thread may allocate, wait or the like now.
void check_not_captured(Stream &stream);

}  // namespace pooltune::standin
