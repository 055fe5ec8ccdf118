#include "tests/tuned/built_kernel.h"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "generators/job.h"
#include "measure/public_api.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

void run(std::vector<std::string> words) {
    std::vector<char *> argv;
    argv.reserve(words.size() + 1);
    for (std::string &word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    pid_t child = 0;
    int status = 0;
    if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0 || waitpid(child, &status, 0) < 0 ||
        status != 0) {
        throw std::runtime_error(concat("failed: ", join(words, " ")));
    }
}

// Compiles into a folder that lasts as long as this does.
class TemporaryLibrary {
public:
    TemporaryLibrary(const Request &request, const KernelSpec &spec, const Schedule &schedule) {
        std::string folder = std::filesystem::temp_directory_path() / "pooltune-test-XXXXXX";
        if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
        cleanup_ = {nullptr, [folder](void *) { std::filesystem::remove_all(folder); }};
        path = folder + "/kernel.so";
        BuiltKernel::compile(request, spec, schedule, path);
    }

    std::filesystem::path path;

private:
    std::shared_ptr<void> cleanup_;
};

}  // namespace

void BuiltKernel::compile(const Request &request, const KernelSpec &spec, const Schedule &schedule,
                          const std::filesystem::path &library) {
    const CompileJob job{request, spec.pass, spec.target, settings(schedule), "kernel", library, {}};
    run({"timeout", "60", POOLTUNE_COMPILE_TOOL, nlohmann::json(job).dump()});
    run({POOLTUNE_LINKER, "-shared", "-z", "defs", "-o", library, job.output + ".o", "-lc"});
    std::filesystem::remove(job.output + ".o");
}

BuiltKernel::BuiltKernel(const Request &request, const KernelSpec &spec, const Schedule &schedule)
    : BuiltKernel(request, spec, schedule, TemporaryLibrary(request, spec, schedule).path) {}

BuiltKernel::BuiltKernel(const Request &request, const KernelSpec &spec, const Schedule &schedule,
                         const std::filesystem::path &library)
    : target_(spec.target), signature_(signature(spec.view)), schedule_(to_string(schedule)) {
    void *handle = dlopen(library.c_str(), RTLD_NOW);
    if (handle == nullptr) throw std::runtime_error(dlerror());
    library_.reset(handle, dlclose);
    const Launch cut = launch(spec, schedule);
    for (int axis = 0; axis < max_rank; axis++) {
        sizes_.varies[axis] = static_cast<int32_t>(variation(resolve(request))[axis]);
        sizes_.least_steps[axis] = cut.least_steps[axis];
    }
    kernel_ = {
        .workload = "test",
        .signature = signature_.c_str(),
        .pass = name(spec.pass).data(),
        .target = name(spec.target).data(),
        .schedule = schedule_.c_str(),
        .outer = spec.view.outer,
        .group = cut.group,
        .parts = cut.parts,
        .function = reinterpret_cast<pooltune_kernel_function *>(dlsym(handle, "kernel")),
        .without_nan = reinterpret_cast<pooltune_kernel_function *>(dlsym(handle, "kernel" POOLTUNE_WITHOUT_NAN)),
        .sizes = spec.view.varies() ? &sizes_ : nullptr};
}

pooltune::Context BuiltKernel::context(int threads) const {
    pooltune::Context context = make_context(threads, target_);
    context.add(&table_);
    return context;
}

pooltune_gpu_launch BuiltKernel::gpu_launch(int64_t items) const {
    std::array<int64_t, POOLTUNE_GPU_TENSORS + 1> parameters{};
    parameters.back() = items;
    pooltune_gpu_launch record{};
    reinterpret_cast<pooltune_gpu_function *>(dlsym(library_.get(), "kernel"))(parameters.data(), &record);
    return record;
}

}  // namespace pooltune::internal
