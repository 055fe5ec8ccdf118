#include "autotune/workload.h"

#include <set>

#include "autotune/yaml_file.h"
#include "problem/refusal.h"
#include "problem/varying.h"

namespace pooltune::internal {
namespace {

// A workload's own keys over the defaults.
class Fields {
public:
    Fields(const Yaml &entry, const Yaml *defaults) : entry_(entry), defaults_(defaults) {}

    // A default that could only be an error here, such as a divisor for max, is not `inherited`.
    const Yaml *find(std::string_view key, bool inherited = true) const {
        const Yaml *own = entry_.find(key);
        return own != nullptr || defaults_ == nullptr || !inherited ? own : defaults_->find(key);
    }
    bool is_own(std::string_view key) const { return entry_.find(key) != nullptr; }
    const Yaml &at(std::string_view key) const { return find(key) != nullptr ? *find(key) : entry_.at(key); }

    template <Named Enum>
    std::set<Enum> choices(std::string_view key, Enum unstated) const {
        if (find(key) == nullptr) return {unstated};
        std::set<Enum> values;
        for (const Yaml &item : at(key).items()) values.insert(item.choice<Enum>());
        return values;
    }

private:
    const Yaml &entry_;
    const Yaml *defaults_;
};

std::string read_name(const Yaml &node) {
    const std::string &text = node.text();
    if (text.empty() || text.size() > max_name_bytes)
        node.refuse(concat("it must have 1 to ", max_name_bytes, " bytes"));
    if (text.find('\0') != std::string::npos || parse_yaml(yaml_quoted(text), *node.file).scalar != text) {
        node.refuse("it must be UTF-8 text with no NUL");
    }
    return text;
}

std::vector<int64_t> read_integers(const Yaml &node) {
    std::vector<int64_t> values;
    for (const Yaml &item : node.items()) {
        if (item.is("any") && node.key == "shape") {
            values.push_back(any_length);
            continue;
        }
        if (!to_integer(item.scalar)) {
            node.refuse(concat("it must be whole numbers below 2^63, such as ",
                               node.key == "shape" ? "[1, 64, 56, 56], or any for a spatial length" : "2 or [2, 2]",
                               node.key == "kernel" ? ", or global" + suggestion(item.scalar, {"global"}) : ""));
        }
        values.push_back(item.integer());
    }
    return values;
}

void read_examples(const Fields &fields, Request &request) {
    const Yaml &shape = fields.at("shape");
    const auto count = std::ranges::count_if(shape.items(), [](const Yaml &item) { return item.is("any"); });
    const Yaml *examples = fields.find("examples", count > 0);
    if (examples == nullptr && count == 0) return;
    if (count != std::ranges::count(request.shape, any_length)) shape.refuse("a length cannot be negative");
    if (examples == nullptr) {
        shape.refuse("any needs `examples`: the sizes to time, each with one length for each any, as in [[200, 336]]");
    }
    for (const Yaml &example : examples->items()) {
        std::vector<int64_t> &lengths = request.examples.emplace_back();
        for (const Yaml &length : example.items()) lengths.push_back(length.integer());
    }
}

void read_padding(const Yaml &node, Request &request) {
    if (node.kind == Yaml::Kind::Scalar && !to_integer(node.scalar)) {
        const auto mode = from_name<Padding>(node.scalar).value_or(Padding::Explicit);
        if (mode == Padding::Explicit) {
            node.refuse(concat("it must be a whole number (0 for none), a list by axis, same or same_lower",
                               suggestion(node.scalar, {"same", "same_lower"})));
        }
        request.padding = mode;
        return;
    }
    if (request.shape.size() > 2 && node.items().size() == 2 * (request.shape.size() - 2)) {
        node.refuse("frameworks order a flat list differently: give one [begin, end] pair per axis, as in [[0, 1]]");
    }
    for (const Yaml &axis : node.items()) {
        const auto ends = axis.items();
        if (axis.kind == Yaml::Kind::List && ends.size() != 2) node.refuse("an axis takes a number or [begin, end]");
        request.pad_begin.push_back(ends.front().integer());
        request.pad_end.push_back(ends.back().integer());
    }
}

void read_divisor(const Yaml &node, Request &request) {
    if (const auto number = to_number(node.text())) {
        request.divisor = Divisor::Number;
        request.divisor_number = *number;
        return;
    }
    request.divisor = from_name<Divisor>(node.scalar).value_or(Divisor::Unstated);
    if (request.divisor == Divisor::Unstated || request.divisor == Divisor::Number) {
        node.refuse("it must be valid, padded, full or a number" +
                    suggestion(node.scalar, {"valid", "padded", "full"}));
    }
}

Request read_request(const Fields &fields) {
    Request request{.op = fields.at("op").choice<Op>(), .shape = read_integers(fields.at("shape"))};
    read_examples(fields, request);
    if (const Yaml *size = fields.find("output_size", !fields.is_own("kernel") && request.op != Op::Lp)) {
        request.output_size = read_integers(*size);
    }
    if (const Yaml *kernel = fields.find("kernel", !fields.is_own("output_size"))) {
        request.global = kernel->is("global");
        if (!request.global) request.kernel = read_integers(*kernel);
    }
    const bool sliding = !request.global && request.output_size.empty();
    const bool unpool = request.op == Op::Unpool;
    if (const Yaml *stride = fields.find("stride", sliding)) request.stride = read_integers(*stride);
    if (const Yaml *dilation = fields.find("dilation", sliding)) request.dilation = read_integers(*dilation);
    if (const Yaml *padding = fields.find("padding", sliding)) read_padding(*padding, request);
    if (const Yaml *ceil_mode = fields.find("ceil_mode", sliding && !unpool)) request.ceil_mode = ceil_mode->boolean();
    if (const Yaml *divisor = fields.find("divisor", request.op == Op::Avg && request.output_size.empty()))
        read_divisor(*divisor, request);
    if (const Yaml *ties = fields.find("ties", request.op == Op::Max)) request.ties = ties->choice<Ties>();
    if (const Yaml *p = fields.find("p", request.op == Op::Lp)) {
        const auto number = to_number(p->text());
        if (!number) p->refuse("it must be a number, at least 1");
        request.p = *number;
    }
    if (const Yaml *indices = fields.find("indices", unpool)) request.indices = indices->choice<Indices>();
    if (const Yaml *type = fields.find("index_type", unpool)) request.index_type = type->choice<IndexType>();
    return request;
}

// A list in the defaults stands for those of its dtypes that the operator has, if there are any.
std::set<DataType> read_dtypes(const Fields &fields, Op op) {
    const std::set<DataType> listed = fields.choices("dtype", DataType::F32);
    std::set<DataType> possible = listed;
    std::erase_if(possible, [&](DataType dtype) { return !has_type(op, dtype); });
    return fields.is_own("dtype") || possible.empty() ? listed : possible;
}

// Each dtype takes the passes that it has. It is an error if none has a pass that the workload itself lists, or if
// none has any.
void assign_passes(const Fields &fields, std::vector<Workload> &workloads) {
    const Problem first = workloads.front().problem;  // Floats come first, and have the most passes.
    std::set<Pass> passes;
    for (Pass pass : fields.choices("passes", Pass::Forward)) {
        if (pass == Pass::Backward && first.ties != Ties::First && !fields.is_own("passes"))
            pass = Pass::BackwardFromXY;
        passes.insert(pass);
    }
    const bool has_any = std::ranges::any_of(passes, [&](Pass pass) { return first.has(pass); });
    for (const Pass pass : passes) {
        if (first.has(pass) || (has_any && !fields.is_own("passes"))) continue;
        fields.at("passes").fail(
            concat(printable(workloads.front().name), ": passes has ", name(pass), ", but ", first.lacks(pass)));
    }
    for (Workload &workload : workloads) {
        std::set<Pass> kernels;
        for (const Pass pass : passes) {
            if (workload.problem.has(pass)) kernels.insert(kernel_pass(first.op, pass));
        }
        workload.passes.assign(kernels.begin(), kernels.end());
    }
    std::erase_if(workloads, [](const Workload &workload) { return workload.passes.empty(); });
}

void read_search(const Yaml &search, Workload &workload) {
    for (const Yaml &pin : search.entries()) {
        std::set<std::string> values;
        for (const Yaml &item : pin.items()) {
            values.insert(to_integer(item.text()) ? concat(item.integer()) : item.text());
        }
        workload.search[pin.key] = {values.begin(), values.end()};
        workload.pin_where[pin.key] = pin.where();
    }
}

std::string show_padding(const Request &request) {
    if (request.padding != Padding::Explicit) return std::string(name(request.padding));
    if (request.pad_begin == request.pad_end) return show_list(request.pad_begin);
    std::vector<std::string> pairs;
    for (size_t i = 0; i < request.pad_begin.size(); i++) {
        pairs.push_back(show_list({request.pad_begin[i], request.pad_end[i]}));
    }
    return concat("[", join(pairs, ", "), "]");
}

}  // namespace

void check_workload_keys(const Yaml &entry) {
    entry.check_keys({"name",      "op",          "shape", "kernel",     "stride",  "padding",   "dilation",
                      "ceil_mode", "divisor",     "ties",  "dtype",      "layout",  "passes",    "search",
                      "examples",  "output_size", "p",     "zero_point", "indices", "index_type"});
}

std::vector<Workload> read_workloads(const Yaml &entry, const Yaml *defaults) {
    check_workload_keys(entry);
    const Fields fields(entry, defaults);
    Workload workload;
    workload.name = read_name(fields.at("name"));
    workload.where = entry.where();
    workload.request = read_request(fields);
    if (const Yaml *search = fields.find("search")) read_search(*search, workload);

    std::vector<Workload> expanded;
    const std::set<DataType> dtypes = read_dtypes(fields, workload.request.op);
    // Beside integers, floats ignore the zero point. Alone they refuse it, unless it is a default.
    const bool has_integers = std::ranges::any_of(dtypes, is_integer);
    const Yaml *zero_point = fields.find("zero_point", has_integers);
    for (const DataType dtype : dtypes) {
        if (zero_point != nullptr && (is_integer(dtype) || !has_integers))
            workload.request.zero_point = zero_point->integer();
        for (const Layout layout : fields.choices("layout", Layout::ChannelsFirst)) {
            workload.request.dtype = dtype;
            workload.request.layout = layout;
            try {
                workload.problem = resolve(workload.request);
            } catch (const InvalidProblem &error) {
                const Yaml *culprit = fields.find(error.field());
                (culprit != nullptr ? *culprit : entry).fail(concat(printable(workload.name), ": ", error.what()));
            }
            expanded.push_back(workload);
        }
    }
    assign_passes(fields, expanded);
    return expanded;
}

std::vector<Workload> at_examples(const std::vector<Workload> &workloads) {
    std::vector<Workload> all;
    for (const Workload &workload : workloads) {
        if (workload.request.examples.empty()) all.push_back(workload);
        for (const std::vector<int64_t> &example : workload.request.examples) {
            Workload &fixed = all.emplace_back(workload);
            fixed.name += concat("@", join(example, "x"));
            fixed.request = at_size(workload.request, example);
            fixed.problem = resolve(fixed.request);
        }
    }
    return all;
}

std::string show_shape(const std::vector<int64_t> &shape) {
    std::vector<std::string> lengths;
    lengths.reserve(shape.size());
    for (const int64_t length : shape) lengths.push_back(length == any_length ? "any" : concat(length));
    return concat("[", join(lengths, ", "), "]");
}

std::vector<std::pair<std::string, std::string>> stated_keys(const Workload &workload) {
    const Request &request = workload.request;
    std::vector<std::pair<std::string, std::string>> keys;
    keys.emplace_back("name", yaml_quoted(workload.name));
    keys.emplace_back("op", name(request.op));
    keys.emplace_back("dtype", name(request.dtype));
    keys.emplace_back("layout", name(request.layout));
    keys.emplace_back("shape", show_shape(request.shape));
    std::vector<std::string> examples;
    for (const std::vector<int64_t> &example : request.examples) examples.push_back(show_shape(example));
    if (!examples.empty()) keys.emplace_back("examples", concat("[", join(examples, ", "), "]"));
    if (!request.output_size.empty()) keys.emplace_back("output_size", show_list(request.output_size));
    if (request.global || !request.kernel.empty())
        keys.emplace_back("kernel", request.global ? "global" : show_list(request.kernel));
    if (!request.stride.empty()) keys.emplace_back("stride", show_list(request.stride));
    if (!request.dilation.empty()) keys.emplace_back("dilation", show_list(request.dilation));
    if (request.padding != Padding::Explicit || !request.pad_begin.empty()) {
        keys.emplace_back("padding", show_padding(request));
    }
    if (request.ceil_mode) keys.emplace_back("ceil_mode", "true");
    if (request.divisor == Divisor::Number) {
        keys.emplace_back("divisor", concat(request.divisor_number));
    } else if (request.divisor != Divisor::Unstated) {
        keys.emplace_back("divisor", name(request.divisor));
    }
    if (request.ties != Ties::First) keys.emplace_back("ties", name(request.ties));
    if (request.op == Op::Lp) keys.emplace_back("p", concat(request.p));
    if (request.zero_point != 0) keys.emplace_back("zero_point", concat(request.zero_point));
    if (request.indices != Indices::Plane) keys.emplace_back("indices", name(request.indices));
    if (request.index_type != IndexType::I64) keys.emplace_back("index_type", name(request.index_type));
    return keys;
}

}  // namespace pooltune::internal
