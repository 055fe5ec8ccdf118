// Runs a plan's tasks on the OpenMP threads of a library that is already loaded, such as PyTorch's.
// A second pool would compete with those threads, which spin between that library's own calls.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>
#include <string>

namespace pooltune::python {

class OpenMp {
public:
    // Nothing unless `library` is loaded and links an OpenMP runtime. GNU's, LLVM's and Intel's all have these names.
    static std::optional<OpenMp> of(const std::string &library) {
        void *handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);  // Never closed.
        if (handle == nullptr) return std::nullopt;
        OpenMp found;
        found.parallel_ = reinterpret_cast<decltype(parallel_)>(dlsym(handle, "GOMP_parallel"));
        found.thread_ = reinterpret_cast<int (*)()>(dlsym(handle, "omp_get_thread_num"));
        found.threads_ = reinterpret_cast<int (*)()>(dlsym(handle, "omp_get_num_threads"));
        if (found.parallel_ == nullptr || found.thread_ == nullptr || found.threads_ == nullptr) return std::nullopt;
        return found;
    }

    // A pooltune_parallel_for, whose `pool` is an OpenMp.
    static void parallel_for(void *pool, int32_t count, void (*task)(void *, int32_t), void *task_data) {
        Job job{*static_cast<const OpenMp *>(pool), count, task, task_data};
        job.runtime.parallel_(work, &job, 0, 0);  // The whole team: GNU's runtime ends the threads that one leaves out.
    }

private:
    struct Job {
        const OpenMp &runtime;
        int32_t count;
        void (*task)(void *, int32_t);
        void *task_data;
    };

    static void work(void *data) {
        const Job &job = *static_cast<const Job *>(data);
        const int threads = job.runtime.threads_();
        for (int i = job.runtime.thread_(); i < job.count; i += threads) job.task(job.task_data, i);
    }

    void (*parallel_)(void (*)(void *), void *, unsigned threads, unsigned flags) = nullptr;
    int (*thread_)() = nullptr;
    int (*threads_)() = nullptr;
};

}  // namespace pooltune::python
