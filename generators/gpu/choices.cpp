#include "generators/gpu/choices.h"

#include <sstream>

#include "problem/kernel_abi.h"
#include "problem/text.h"

namespace pooltune::internal::gpu {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

// PTX has registers that only the driver sets.
constexpr std::string_view ptx_intrinsic = "llvm.nvvm.read.ptx.sreg.envreg", ptx_register = "%envreg";
constexpr std::string_view opencl_function = "hidden_constant";
constexpr int most_constants = 32;

Expr lane_of(const Expr &value, int lane) {
    return value.type().is_scalar() ? value : Shuffle::make_extract_element(value, lane);
}

template <class Function>
Expr lane_by_lane(int lanes, Function f) {
    std::vector<Expr> values(lanes);
    for (int lane = 0; lane < lanes; lane++) values[lane] = f(lane);
    return Shuffle::make_concat(values);
}

// Unlike a select, it evaluates only one side.
Expr either(const Expr &condition, const Expr &yes, const Expr &no) {
    return Call::make(yes.type(), Call::if_then_else, {condition, yes, no}, Call::PureIntrinsic);
}

Expr new_variable(Halide::Type type) {
    return Variable::make(type, unique_name('v'));
}

const std::string &name_of(const Expr &variable) {
    return variable.as<Variable>()->name;
}

class ApplyFormats : public IRMutator {
public:
    ApplyFormats(const std::map<std::string, std::vector<Format>> &tensors, Expr dense, const Halide::Target &target)
        : tensors_(tensors), dense_(std::move(dense)), target_(target) {}

private:
    using IRMutator::visit;

    static Expr dense_index(const Expr &index) {
        return Ramp::make(lane_of(index, 0), make_one(index.type().element_of()), index.type().lanes());
    }

    // Halide is past answering questions about the target, and simplifying.
    Expr convert(const std::function<Expr(const Expr &)> &conversion, const Expr &value, Halide::Type type) {
        const Expr held = new_variable(value.type());
        return Let::make(name_of(held), value, simplify(mutate(Halide::cast(type, conversion(held)))));
    }

    Expr visit(const Call *op) override {
        if (!op->is_intrinsic(Call::target_has_feature)) return IRMutator::visit(op);
        return make_bool(target_.has_feature(static_cast<Halide::Target::Feature>(as_const_int(op->args[0]).value())));
    }

    Expr load_as(const Format &format, const Load *op, const Expr &index) {
        const int lanes = op->type.lanes();
        const auto load = [&](const Expr &at, int count) {
            return Load::make(format.stored.with_lanes(count), op->name, at, {}, op->param, const_true(count),
                              {count, 0});
        };
        Expr stored = lane_by_lane(lanes, [&](int lane) { return load(lane_of(index, lane), 1); });
        if (lanes > 1) stored = either(dense_, load(dense_index(index), lanes), stored);
        const Expr held = new_variable(stored.type());
        return Let::make(name_of(held), stored, lane_by_lane(lanes, [&](int lane) {
                             return convert(format.load, lane_of(held, lane), op->type.element_of());
                         }));
    }

    Stmt store_as(const Format &format, const Store *op, const Expr &index, const Expr &value) {
        const int lanes = value.type().lanes();
        const auto store = [&](const Expr &what, const Expr &at, int count) {
            return Store::make(op->name, what, at, op->param, const_true(count), {count, 0});
        };
        const Expr held = new_variable(format.stored.with_lanes(lanes));
        Stmt stores = store(lane_of(held, 0), lane_of(index, 0), 1);
        for (int lane = 1; lane < lanes; lane++) {
            const Expr at = lane_of(index, lane);
            stores = Block::make(stores, IfThenElse::make(at != lane_of(index, 0), store(lane_of(held, lane), at, 1)));
        }
        if (lanes > 1) stores = IfThenElse::make(dense_, store(held, dense_index(index), lanes), stores);
        const Expr stored =
            lane_by_lane(lanes, [&](int lane) { return convert(format.store, lane_of(value, lane), format.stored); });
        return LetStmt::make(name_of(held), stored, stores);
    }

    Expr visit(const Load *op) override {
        const auto tensor = tensors_.find(op->name);
        if (tensor == tensors_.end()) return IRMutator::visit(op);
        const Expr index = new_variable(op->index.type());
        Expr value;
        for (auto format = tensor->second.rbegin(); format != tensor->second.rend(); ++format) {
            const Expr loaded = load_as(*format, op, index);
            value = value.defined() ? either(format->when, loaded, value) : loaded;
        }
        return Let::make(name_of(index), mutate(op->index), value);
    }

    Stmt visit(const Store *op) override {
        const auto tensor = tensors_.find(op->name);
        if (tensor == tensors_.end()) return IRMutator::visit(op);
        const Expr index = new_variable(op->index.type()), value = new_variable(op->value.type());
        Stmt stores;
        for (auto format = tensor->second.rbegin(); format != tensor->second.rend(); ++format) {
            const Stmt stored = store_as(*format, op, index, value);
            stores = stores.defined() ? IfThenElse::make(format->when, stored, stores) : stored;
        }
        return LetStmt::make(name_of(index), mutate(op->index),
                             LetStmt::make(name_of(value), mutate(op->value), stores));
    }

    const std::map<std::string, std::vector<Format>> &tensors_;
    Expr dense_;
    Halide::Target target_;
};

class HideConstants : public IRMutator {
public:
    HideConstants(const std::vector<std::string> &constants, bool cuda) {
        if (constants.size() > most_constants) throw std::logic_error("a GPU kernel has too many constants");
        for (size_t i = 0; i < constants.size(); i++) {
            hidden_[constants[i]] =
                Call::make(Halide::Int(32), concat(cuda ? ptx_intrinsic : opencl_function, i), {}, Call::PureExtern);
        }
    }

private:
    using IRMutator::visit;

    // What the host would work out from a constant has to be worked out in the kernel, to be folded there.
    Stmt visit(const LetStmt *op) override {
        const Expr value = substitute(hidden_, op->value);
        if (!value.same_as(op->value)) hidden_[op->name] = value;
        return IRMutator::visit(op);
    }

    Stmt visit(const For *op) override {
        return For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, op->device_api,
                         is_gpu(op->for_type) ? substitute(hidden_, op->body) : mutate(op->body));
    }

    std::map<std::string, Expr> hidden_;
};

}  // namespace

Stmt apply_formats(const Stmt &code, const std::map<std::string, std::vector<Format>> &tensors, const Expr &dense,
                   const Halide::Target &target) {
    return ApplyFormats(tensors, dense, target).mutate(code);
}

Stmt hide_constants(const Stmt &code, const std::vector<std::string> &constants, bool cuda) {
    return HideConstants(constants, cuda).mutate(code);
}

std::string mark_constants(const std::string &text) {
    std::string marked;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines >> std::ws, line);) {
        if (!line.starts_with("//")) marked.append(line).push_back('\n');
    }
    for (int i = most_constants; i-- > 0;) {
        const std::string mark{POOLTUNE_GPU_MARK, static_cast<char>('a' + i)};
        marked =
            replace_all(replace_all(marked, concat(ptx_register, i), mark), concat(opencl_function, i, "()"), mark);
    }
    return marked;
}

}  // namespace pooltune::internal::gpu
