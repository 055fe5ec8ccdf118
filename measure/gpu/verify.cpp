#include "measure/gpu/verify.h"

#include <cstring>

#include "measure/reference_indices.h"
#include "problem/text.h"
#include "problem/view.h"

namespace pooltune::internal {
namespace {

constexpr size_t canary_bytes = 4096;
constexpr std::byte canary{0x7b};  // As a float it is huge, so that a stray read spoils a result too.
constexpr size_t misaligned_samples = 2;
constexpr size_t download_bytes = 64 << 20;

// A mismatch that the runner sees and the verifier cannot.
struct Mismatch : std::runtime_error {
    using runtime_error::runtime_error;
};

struct Placement {
    bool canaries = true;
    bool misaligned = false;
};

// A tensor on the device, whose `bytes` are those of `host` over and over.
class DeviceTensor {
public:
    DeviceTensor(Gpu &gpu, std::span<std::byte> host, size_t bytes, size_t element, const Placement &placement)
        : gpu_(gpu),
          host_(host),
          bytes_(bytes),
          after_(placement.canaries ? canary_bytes : 0),
          before_(after_ + (placement.misaligned ? element : 0)) {
        if (bytes == 0) return;
        whole_ = gpu.allocate(before_ + bytes + after_);
        if (before_ > 0) gpu.upload(whole_, 0, std::vector(before_, canary));
        if (after_ > 0) gpu.upload(whole_, before_ + bytes, std::vector(after_, canary));
        gpu.upload(whole_, before_, host);
        gpu.repeat(whole_, before_, host.size(), bytes);
        tensor_ = gpu.slice(whole_, before_, bytes);
    }

    const DeviceBuffer &get() const { return tensor_; }

    // Brings the first period back to `host`, and checks the rest against it.
    void collect() const {
        if (bytes_ == 0) return;
        if (!is_canary(0, before_) || !is_canary(before_ + bytes_, after_)) {
            throw Mismatch("the kernel wrote outside its tensors");
        }
        const size_t period = host_.size();
        gpu_.download(host_, whole_, before_);
        std::vector<std::byte> chunk(std::min(std::max<size_t>(download_bytes / period, 1) * period, bytes_ - period));
        for (size_t start = period; start < bytes_; start += chunk.size()) {
            const size_t size = std::min(chunk.size(), bytes_ - start);
            gpu_.download({chunk.data(), size}, whole_, before_ + start);
            for (size_t at = 0; at < size; at += period) {
                if (std::memcmp(&chunk[at], host_.data(), std::min(period, size - at)) == 0) continue;
                throw Mismatch(concat("items with the same input differ, from byte ", start + at, " of a tensor"));
            }
        }
    }

private:
    bool is_canary(size_t offset, size_t bytes) const {
        std::vector<std::byte> found(bytes);
        if (bytes > 0) gpu_.download(found, whole_, offset);
        return found == std::vector(bytes, canary);
    }

    Gpu &gpu_;
    std::span<std::byte> host_;
    size_t bytes_, after_, before_;
    DeviceBuffer whole_, tensor_;
};

// Outputs go up too, since they hold the verifier's poison, and inputs come back, to show that they are unchanged.
void run_on_device(Gpu &gpu, const pooltune::Plan &plan, const Request &request, Pass pass, const Operands &host,
                   const Placement &placement) {
    const Problem problem = resolve(request);
    const OperandBytes bytes = operand_bytes(problem, pass);
    const DeviceTensor source(gpu, host.source, bytes.source, element_bytes(problem.dtype), placement);
    const DeviceTensor result(gpu, host.result, bytes.result, element_bytes(problem.dtype), placement);
    const DeviceTensor saved(gpu, host.saved, bytes.saved, problem.saved_element_bytes(), placement);
    const DeviceTensor x(gpu, host.x, bytes.x, element_bytes(problem.dtype), placement);
    const DeviceTensor y(gpu, host.y, bytes.y, element_bytes(problem.dtype), placement);
    gpu.run(plan, pass, {source.get(), result.get(), saved.get(), x.get(), y.get()});
    gpu.finish();
    try {
        for (const DeviceTensor *tensor : {&source, &result, &saved, &x, &y}) tensor->collect();
    } catch (const Mismatch &mismatch) {
        throw Mismatch(concat(name(pass), " of shape [", join(request.shape, ", "), "]: ", mismatch.what()));
    }
}

std::string check(Verifier &verifier, const Verifier::Runner &runner, size_t samples = SIZE_MAX) {
    try {
        return verifier.check(runner, samples);
    } catch (const Mismatch &mismatch) {
        return mismatch.what();
    }
}

}  // namespace

std::string verify(Gpu &gpu, Verifier &verifier, const pooltune::Context &context, bool require_tuned) {
    const Target target = gpu.facts().target;
    const auto runner = [&](bool misaligned) {
        return [&, misaligned](const Request &request, const Operands &operands, bool repeat) {
            const Pass pass = verifier.pass();
            run_on_device(gpu, plan_pass(context, request, pass, require_tuned && !misaligned, target), request, pass,
                          operands, {.canaries = !repeat || target != Target::Cuda, .misaligned = misaligned});
        };
    };
    std::string mismatch = check(verifier, runner(false));
    if (!mismatch.empty() || target != Target::Cuda) return mismatch;
    mismatch = check(verifier, runner(true), misaligned_samples);
    return mismatch.empty() ? mismatch : concat("with misaligned pointers, ", mismatch);
}

std::string verify(Gpu &gpu, const pooltune::Context &context, const Request &request, Pass pass, bool require_tuned,
                   uint64_t seed) {
    Verifier verifier(request, pass, seed);
    return verify(gpu, verifier, context, require_tuned);
}

std::string verify_whole_batch(Gpu &gpu, const pooltune::Context &context, const Request &request, Pass pass) {
    // An odd period, so that an index that wraps at a power of two lands on other data.
    const View view = make_view(resolve(request));
    const int64_t period = std::max(view.item_inputs(), view.item_outputs()) < 1 << 18 ? 37 : 3;
    const Request sized =
        view.outer <= period || view.is_empty() || !items_can_repeat(view) ? request : with_outer(request, period);
    std::vector<Sample> samples;
    samples.push_back(make_sample(sized, pass, Pattern::Relu, 1));
    Verifier verifier(std::move(samples), pass);
    const pooltune::Plan plan = plan_pass(context, request, pass, false, gpu.facts().target);
    return check(verifier, [&](const Request &, const Operands &operands, bool /*repeat*/) {
        run_on_device(gpu, plan, request, pass, operands, {});
    });
}

std::string verify_conversions(Gpu &gpu, const pooltune::Context &context, const Request &request, uint64_t seed) try {
    const Problem problem = resolve(request);
    const Target target = gpu.facts().target;
    const pooltune::Plan plan = plan_pass(context, request, Pass::Forward, false, target);
    const std::vector<uint32_t> positions = random_positions(problem, seed);
    const std::array right{pack_positions(problem, positions),
                           pack_indices(problem, reference_indices(problem, positions))};
    for (const Placement placement :
         {Placement{}, Placement{.canaries = target != Target::Cuda, .misaligned = target == Target::Cuda}}) {
        for (const bool to_saved : {false, true}) {
            auto host = right;
            std::ranges::fill(host[to_saved ? 0 : 1], canary);
            const DeviceTensor saved(gpu, host[0], host[0].size(), problem.saved_element_bytes(), placement);
            const DeviceTensor indices(gpu, host[1], host[1].size(), index_bytes(problem.index_type), placement);
            const pooltune::Call call{.saved = saved.get().get(), .stream = gpu.stream()};
            to_saved ? plan.indices_to_saved(call, indices.get().get())
                     : plan.saved_to_indices(call, indices.get().get());
            saved.collect();
            indices.collect();
            if (host == right) continue;
            return concat(placement.misaligned ? "with misaligned pointers, " : "",
                          to_saved ? "indices_to_saved" : "saved_to_indices", " left wrong ",
                          host[0] != right[0] ? "positions" : "indices");
        }
    }
    return {};
} catch (const Mismatch &mismatch) {
    return concat("converting indices: ", mismatch.what());
}

}  // namespace pooltune::internal
