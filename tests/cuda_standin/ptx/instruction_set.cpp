#include "tests/cuda_standin/ptx/instruction_set.h"

#include <algorithm>

namespace pooltune::standin {

void add_form(InstructionSet &set, std::string_view stem, std::string_view endings, std::string_view pattern,
              Form form) {
    for (size_t start = 0; start <= endings.size();) {
        const size_t end = std::min(endings.find(' ', start), endings.size());
        set[std::string(stem).append(endings.substr(start, end - start))][std::string(pattern)] = form;
        start = end + 1;
    }
}

const InstructionSet &instruction_set() {
    static const InstructionSet all = [] {
        InstructionSet set;
        add_integer_instructions(set);
        add_float_instructions(set);
        add_conversions(set);
        add_data_movement(set);
        add_control_flow(set);
        return set;
    }();
    return all;
}

}  // namespace pooltune::standin
