// Decodes PTX text. It is no validator, which is ptxas's job: operands' types, for one, are not checked.
#include <map>
#include <unordered_map>

#include "tests/cuda_standin/ptx/instruction_set.h"
#include "tests/cuda_standin/ptx/program.h"
#include "tests/cuda_standin/ptx/tokens.h"

namespace pooltune::standin {
namespace {

constexpr uint64_t max_registers = 1 << 20;
constexpr uint64_t max_variable_bytes = 512 << 10;  // CUDA's limit on a thread's local memory.

struct Variable {
    std::string name;
    size_t size = 0, alignment = 0;
};

// What follows the state space in a declaration such as `.local .align 4 .b8 depot[64]`.
Variable parse_variable(Tokens &tokens) {
    static const std::map<std::string_view, size_t> sizes = {
        {".b8", 1},  {".u8", 1},  {".s8", 1},  {".b16", 2}, {".u16", 2}, {".s16", 2}, {".b32", 4},
        {".u32", 4}, {".s32", 4}, {".f32", 4}, {".b64", 8}, {".u64", 8}, {".s64", 8}, {".f64", 8}};
    const uint64_t alignment = tokens.accept(".align") ? tokens.number() : 1;
    const std::string_view type = tokens.take();
    if (!sizes.contains(type)) tokens.refuse("unknown type '" + std::string(type) + "'");
    if (tokens.accept(".ptr")) {  // These describe what is pointed to.
        tokens.accept(".global");
        if (tokens.accept(".align")) tokens.number();
    }
    const std::string name(tokens.take());
    uint64_t count = 1;
    if (tokens.accept("[")) {
        count = tokens.number();
        tokens.expect("]");
    }
    if (std::max(count, alignment) > max_variable_bytes) tokens.refuse("'" + name + "' is too large");
    return {name, count * sizes.at(type), std::max<size_t>(alignment, sizes.at(type))};
}

class KernelParser {
public:
    explicit KernelParser(Tokens &tokens) : tokens(tokens) {
        kernel.initial.resize(Special::count);
        is_register.resize(Special::count);
        is_register[Special::sink] = true;
        names = {{"%laneid", Special::laneid}, {"_", Special::sink}};
        for (Slot axis = 0; axis < 3; axis++) {
            const std::string suffix = {'.', "xyz"[axis]};
            names["%tid" + suffix] = Special::tid + axis;
            names["%ntid" + suffix] = Special::ntid + axis;
            names["%ctaid" + suffix] = Special::ctaid + axis;
            names["%nctaid" + suffix] = Special::nctaid + axis;
        }
    }

    // From the name after `.entry` to the closing brace.
    Kernel parse() {
        kernel.name = tokens.take();
        tokens.expect("(");
        while (!tokens.accept(")")) {
            if (!kernel.parameters.empty()) tokens.expect(",");
            tokens.expect(".param");
            kernel.parameters.push_back(place(kernel.parameter_bytes));
        }
        if (tokens.accept(".maxntid")) {
            kernel.max_threads = tokens.number();
            while (tokens.accept(",")) kernel.max_threads *= tokens.number();
        }
        if (tokens.accept(".minnctapersm")) tokens.number();  // It steers only the choice of registers.
        tokens.expect("{");
        parse_body();
        kernel.code.push_back({.flow = Flow::exit});
        kernel.sources.emplace_back("the end of the kernel");
        for (const auto &[index, label] : branches) {
            if (!labels.contains(label)) tokens.refuse("unknown label '" + std::string(label) + "'");
            kernel.code[index].offset = int64_t(labels[label]);
        }
        return std::move(kernel);
    }

private:
    Slot add_slot(uint64_t initial, bool writable) {
        kernel.initial.push_back(initial);
        is_register.push_back(writable);
        return Slot(kernel.initial.size() - 1);
    }

    Slot constant(uint64_t value) {
        if (!constants.contains(value)) constants[value] = add_slot(value, false);
        return constants[value];
    }

    // Appends a variable to a state space of `used` bytes. Its name then stands for its offset.
    Parameter place(size_t &used) {
        const Variable variable = parse_variable(tokens);
        const size_t offset = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
        used = offset + variable.size;
        names[variable.name] = constant(offset);
        return {offset, variable.size};
    }

    void declare_registers() {
        tokens.take();  // Slots hold any type.
        do {
            const std::string name(tokens.take());
            if (tokens.accept("<")) {
                const uint64_t count = tokens.number();
                if (count > max_registers) tokens.refuse("too many registers");
                for (uint64_t i = 0; i < count; i++) names[name + std::to_string(i)] = unused;
                tokens.expect(">");
            } else {
                names[name] = unused;
            }
        } while (tokens.accept(","));
    }

    // Inner braces make no scope: LLVM uses them only to declare the same temporary again.
    void parse_body() {
        for (int depth = 1; depth > 0;) {
            const std::string_view word = tokens.take();
            if (word == "{" || word == "}") {
                depth += word == "{" ? 1 : -1;
            } else if (tokens.accept(":")) {
                labels[word] = kernel.code.size();
            } else {
                parse_statement(word);
                tokens.expect(";");
            }
        }
    }

    void parse_statement(std::string_view word) {
        if (word == ".reg") {
            declare_registers();
        } else if (word == ".local") {
            place(kernel.local_bytes);
        } else if (word == ".shared") {
            place(kernel.static_shared_bytes);
        } else if (word == ".pragma") {
            tokens.take();
        } else {
            parse_instruction(word);
        }
    }

    Slot parse_value() {
        if (tokens.at_number()) return constant(tokens.number());
        const std::string name(tokens.take());
        const auto found = names.find(name);
        if (found == names.end()) tokens.refuse("unknown operand '" + name + "'");
        if (found->second == unused) found->second = add_slot(~uint64_t{0}, true);
        return found->second;
    }

    // Returns the operands' pattern, as the instruction set spells it.
    std::string parse_operands(Instruction &instruction) {
        std::string pattern;
        size_t count = 0;
        while (tokens.peek() != ";") {
            if (tokens.peek().find_first_of(",|{}[]") == 0) {
                pattern += tokens.take();
            } else if (pattern.ends_with("[x") && tokens.accept("+")) {
                instruction.offset = int64_t(tokens.number());
            } else {
                if (count == instruction.operands.size()) tokens.refuse("too many operands");
                instruction.members = instruction.operands[count++] = parse_value();
                pattern += 'x';
            }
        }
        return pattern;
    }

    void parse_instruction(std::string_view word) {
        const char *start = word.data();
        Instruction instruction;
        if (word == "@") {
            instruction.guarded = true;
            instruction.guard_negated = tokens.accept("!");
            instruction.guard = parse_value();
            word = tokens.take();
        }
        const std::string opcode(word);
        const auto forms = instruction_set().find(opcode);
        if (forms == instruction_set().end()) tokens.refuse("unknown instruction '" + opcode + "'");

        if (forms->second.begin()->second.flow == Flow::branch) {
            branches.emplace_back(kernel.code.size(), tokens.take());
        }
        const auto form = forms->second.find(parse_operands(instruction));
        if (form == forms->second.end()) tokens.refuse("unknown form of '" + opcode + "'");
        for (int i = 0; i < form->second.results; i++) {
            if (!is_register[instruction.operands[i]]) tokens.refuse("'" + opcode + "' must write to a register");
        }
        instruction.run = form->second.run;
        instruction.flow = form->second.flow;
        kernel.code.push_back(instruction);
        kernel.sources.push_back("line " + std::to_string(tokens.line()) + ", " +
                                 std::string(start, tokens.peek().data()));
    }

    static constexpr Slot unused = ~Slot{0};  // A register gets a slot when it is first named.

    Tokens &tokens;
    Kernel kernel;
    std::vector<bool> is_register;
    std::unordered_map<std::string, Slot> names;
    std::unordered_map<uint64_t, Slot> constants;
    std::unordered_map<std::string_view, size_t> labels;
    std::vector<std::pair<size_t, std::string_view>> branches;
};

}  // namespace

std::vector<Kernel> parse_ptx(std::string_view text) {
    Tokens tokens(text);
    tokens.expect(".version");
    tokens.take();
    tokens.expect(".target");
    tokens.take();
    tokens.expect(".address_size");
    tokens.expect("64");
    std::vector<Kernel> kernels;
    while (!tokens.peek().empty()) {
        tokens.accept(".visible");
        tokens.expect(".entry");
        kernels.push_back(KernelParser(tokens).parse());
    }
    return kernels;
}

}  // namespace pooltune::standin
