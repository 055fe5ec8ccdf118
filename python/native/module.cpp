// pooltune._native. pooltune/_plan.py puts the config's keys over it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "problem/request.h"
#include "problem/text.h"
#include "python/native/array_plan.h"

namespace pooltune::python {
namespace {

using internal::concat;

// The public enums number their values as the internal ones, which have names, do.
template <internal::Named Names>
int choose(const char *key, const std::string &word, size_t first = 0, size_t unlisted = 0) {
    const auto all = names(Names{});
    const std::vector<std::string_view> listed(all.begin() + first, all.end() - unlisted);
    const auto found = std::ranges::find(listed, word);
    if (found == listed.end()) {
        throw std::invalid_argument(concat(key, " is '", word, "', but it must be one of ",
                                           internal::join(listed, ", "), first > 0 ? ", or numeric" : ""));
    }
    return static_cast<int>(first + (found - listed.begin()));
}

Pass choose_pass(const std::string &word) {
    return static_cast<Pass>(1 << choose<internal::Pass>("pass", word));
}

class Keys {
public:
    explicit Keys(nb::dict keys) : keys_(std::move(keys)) {}

    template <class Value>
    void read(const char *key, Value &value, const char *expected) const {
        if (!keys_.contains(key) || nb::try_cast(keys_[key], value)) return;
        throw nb::type_error(concat(key, " is ", nb::repr(keys_[key]).c_str(), ", but it must be ", expected).c_str());
    }
    void read(const char *key, std::vector<int64_t> &values) const { read(key, values, "whole numbers below 2^63"); }

    template <internal::Named Names, class Enum>
    void read_word(const char *key, Enum &value, size_t first = 0, size_t unlisted = 0) const {
        std::optional<std::string> word;
        read(key, word, "a string");
        if (word) value = static_cast<Enum>(choose<Names>(key, *word, first, unlisted));
    }

private:
    nb::dict keys_;
};

Problem read_problem(const Keys &keys) {
    Problem problem;
    keys.read_word<internal::Op>("op", problem.op);
    keys.read_word<internal::DataType>("dtype", problem.dtype);
    keys.read_word<internal::Layout>("layout", problem.layout);
    keys.read_word<internal::Ties>("ties", problem.ties);
    keys.read_word<internal::Indices>("indices", problem.indices);
    keys.read_word<internal::IndexType>("index_type", problem.index_type);
    keys.read_word<internal::Padding>("padding", problem.padding_mode, 1);
    keys.read_word<internal::Divisor>("divisor", problem.divisor, 1, 1);
    keys.read("shape", problem.shape);
    keys.read("kernel", problem.kernel);
    keys.read("stride", problem.stride);
    keys.read("dilation", problem.dilation);
    keys.read("padding_begin", problem.padding);
    keys.read("padding_end", problem.padding_end);
    keys.read("output_size", problem.output_size);
    keys.read("p", problem.p, "a number");
    keys.read("zero_point", problem.zero_point, "a whole number of 32 bits");
    keys.read("ceil_mode", problem.ceil_mode, "True or False");
    keys.read("require_tuned", problem.require_tuned, "True or False");

    bool global = false, cuda = false;
    std::optional<double> divisor;
    std::vector<std::string> passes;
    keys.read("global", global, "True or False");
    keys.read("cuda", cuda, "True or False");
    keys.read("divisor_number", divisor, "a number");
    keys.read("passes", passes, "a list of strings");
    if (global) problem.window = Window::Global;
    if (cuda) problem.device = Device::Cuda;
    if (divisor) problem.divisor = Divisor::Number;
    problem.divisor_number = divisor.value_or(0);
    problem.passes.resize(passes.size());
    std::ranges::transform(passes, problem.passes.begin(), choose_pass);
    return problem;
}

void translate(const std::exception_ptr &thrown, void *other_errors) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Error &error) {
        const pooltune_status status = error.status();
        const bool invalid = status == POOLTUNE_INVALID_ARGUMENT || status == POOLTUNE_INVALID_PROBLEM;
        // A message may quote a path, which need not be UTF-8.
        const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
        PyErr_SetObject(invalid                            ? PyExc_ValueError
                        : status == POOLTUNE_BAD_INDEX     ? PyExc_IndexError
                        : status == POOLTUNE_OUT_OF_MEMORY ? PyExc_MemoryError
                                                           : static_cast<PyObject *>(other_errors),
                        message.ptr());
    }
}

void define_context(nb::module_ &module) {
    const auto make = [](Context *context, int threads, const std::optional<std::string> &max_target) {
        new (context) Context({.threads = threads, .max_target = max_target ? max_target->c_str() : nullptr});
    };
    nb::class_<Context>(module, "Context", nb::is_weak_referenceable())
        .def("__init__", make, nb::arg("threads"), nb::arg("max_target").none())
        .def("load", [](const Context &context, const nb::bytes &path) { context.load(path.c_str()); });
}

void define_plan(nb::module_ &module) {
    const auto make = [](ArrayPlan *plan, const Context &context, const nb::dict &keys) {
        new (plan) ArrayPlan(context, read_problem(Keys(keys)));
    };
    const auto optional = [](const char *name) { return nb::arg(name) = nb::none(); };
    nb::class_<ArrayPlan>(module, "Plan")
        .def("__init__", make)
        .def("_share_threads", &ArrayPlan::share_threads)
        .def("forward", &ArrayPlan::forward, nb::arg("x"), optional("indices"), nb::kw_only(), optional("out"),
             optional("stream"))
        .def("forward_training", &ArrayPlan::forward_training, nb::arg("x"), optional("indices"), nb::kw_only(),
             optional("out"), optional("stream"))
        .def("backward", &ArrayPlan::backward, nb::arg("dy"), optional("saved"), nb::kw_only(), optional("x"),
             optional("y"), optional("out"), optional("stream"))
        .def("indices", &ArrayPlan::indices, nb::arg("saved"), nb::kw_only(), optional("out"), optional("stream"))
        .def("saved_from", &ArrayPlan::saved_from, nb::arg("indices"), nb::kw_only(), optional("out"),
             optional("stream"))
        .def("explain", [](const ArrayPlan &self) { return self.plan().explain(); })
        .def("is_tuned",
             [](const ArrayPlan &self, const std::string &pass) { return self.plan().is_tuned(choose_pass(pass)); })
        .def_prop_ro("output_shape",
                     [](const ArrayPlan &self) { return nb::tuple(nb::cast(self.plan().output_shape())); });
}

}  // namespace
}  // namespace pooltune::python

NB_MODULE(_native, module) {  // NOLINT: the macro takes the module by value.
    namespace python = pooltune::python;
    nanobind::set_leak_warnings(false);  // A caller's plans may outlive the module.
    PyObject *error = PyErr_NewException("pooltune.Error", PyExc_RuntimeError, nullptr);
    module.attr("Error") = nanobind::handle(error);
    module.attr("version") = pooltune_version();
    nanobind::register_exception_translator(python::translate, error);
    python::define_context(module);
    python::define_plan(module);
}
