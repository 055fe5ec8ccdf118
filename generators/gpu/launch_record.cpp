#include "generators/gpu/launch_record.h"

#include <cstddef>

namespace pooltune::internal::gpu {
namespace {

using namespace Halide::Internal;
using Halide::cast;
using Halide::Expr;

// The arguments of halide_cuda_run and halide_opencl_run.
constexpr int entry_at = 1, blocks_at = 2, threads_at = 5, shared_at = 8, arguments_at = 10;

class FindLaunches : public IRVisitor {
public:
    std::vector<std::pair<std::string, Expr>> lets;
    std::vector<std::vector<Expr>> calls;

private:
    using IRVisitor::visit;

    void visit(const LetStmt *let) override {
        let->value.accept(this);
        open_.emplace_back(let->name, let->value);
        let->body.accept(this);
        open_.pop_back();
    }

    void visit(const Call *call) override {
        IRVisitor::visit(call);
        if (call->name != "halide_cuda_run" && call->name != "halide_opencl_run") return;
        calls.push_back(call->args);
        lets = open_;
    }

    std::vector<std::pair<std::string, Expr>> open_;
};

Expr bits_of(const Expr &scalar) {
    return cast<int64_t>(scalar.type().is_float() ? reinterpret(scalar.type().with_code(Halide::Type::UInt), scalar)
                                                  : scalar);
}

}  // namespace

LaunchRecord::LaunchRecord(const Stmt &host_code) {
    FindLaunches found;
    host_code.accept(&found);
    if (found.calls.size() != 1) throw std::logic_error("a GPU pipeline has to be one kernel");
    lets_ = found.lets;
    call_ = found.calls[0];
}

int LaunchRecord::threads(int axis) const {
    return static_cast<int>(as_const_int(call_[threads_at + axis]).value());
}

LoweredFunc LaunchRecord::function(const std::string &symbol, const std::vector<Expr> &parameters,
                                   const TensorUses &tensors, const std::string &code, int extra_shared_bytes) const {
    constexpr size_t word = sizeof(int64_t);
    std::vector<Stmt> stores;
    const auto store = [&](size_t offset, const Expr &value) {
        const Expr bits = value.type().is_handle() ? Halide::reinterpret<uint64_t>(value) : bits_of(value);
        stores.push_back(Store::make("launch", bits, static_cast<int>(offset / word), {}, const_true(), {}));
    };
    store(offsetof(pooltune_gpu_launch, code), StringImm::make(code));
    store(offsetof(pooltune_gpu_launch, entry), call_[entry_at]);
    store(offsetof(pooltune_gpu_launch, blocks), call_[blocks_at]);
    for (int axis = 0; axis < 3; axis++) store(offsetof(pooltune_gpu_launch, threads) + axis * word, threads(axis));
    store(offsetof(pooltune_gpu_launch, shared_bytes),
          select(call_[shared_at] > 0, call_[shared_at] + extra_shared_bytes, 0));

    std::array<int, POOLTUNE_GPU_TENSORS> alignment{};
    alignment.fill(1);
    const std::vector<Expr> &arguments = call_[arguments_at].as<Call>()->args;
    const int count = static_cast<int>(arguments.size()) - 1;  // A null pointer ends them.
    if (count > POOLTUNE_GPU_MAX_ARGUMENTS) throw std::logic_error("a GPU kernel has too many arguments");
    store(offsetof(pooltune_gpu_launch, argument_count), count);
    for (int i = 0; i < count; i++) {
        Expr bytes = 0;
        Expr value;
        if (const auto *buffer = arguments[i].as<Variable>()) {
            const TensorUse &use = tensors.at(buffer->name.substr(0, buffer->name.rfind(".buffer")));
            alignment.at(use.role) = use.alignment;
            value = use.role;
        } else {
            value = arguments[i].as<Call>()->args[0];
            bytes = value.type().bytes();
        }
        const size_t offset = offsetof(pooltune_gpu_launch, arguments) + i * sizeof(pooltune_gpu_argument);
        store(offset + offsetof(pooltune_gpu_argument, bytes), bytes);
        store(offset + offsetof(pooltune_gpu_argument, value), value);
    }
    for (size_t role = 0; role < alignment.size(); role++)
        store(offsetof(pooltune_gpu_launch, alignment) + role * word, alignment[role]);

    Stmt body = Block::make(stores);
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let) {
        if (stmt_uses_var(body, let->first)) body = LetStmt::make(let->first, let->second, body);
    }
    for (int i = 0; i < std::ssize(parameters); i++) {
        const Expr given = Load::make(Halide::Int(64), "parameters", i, {}, {}, const_true(), {});
        body = LetStmt::make(parameters[i].as<Variable>()->name, cast(parameters[i].type(), given), body);
    }
    const auto pointer = [](const char *name) {
        return Halide::Argument(name, Halide::Argument::InputScalar, Halide::Handle(), 0, {});
    };
    return {symbol, std::vector{pointer("parameters"), pointer("launch")}, body, Halide::LinkageType::External};
}

}  // namespace pooltune::internal::gpu
