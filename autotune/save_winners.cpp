#include "autotune/save_winners.h"

#include "autotune/tuned_file.h"
#include "autotune/yaml_file.h"

namespace pooltune::internal {

void save_winners(const Builder &builder, const std::vector<ChosenKernel> &winners) {
    const std::string text = tuned_text(winners);
    // Each config keeps to the limits, but one folder can gather the winners of many.
    const fs::path draft = builder.folder().scratch() / tuned_name;
    write_file(draft, text);
    try {
        read_tuned(load_yaml(draft));
    } catch (const BadInput &error) {
        throw BadInput(concat(error.what(), "\nThe new ", tuned_name,
                              " could not be read again, so the old one stays. Use more than one output folder."));
    }
    replace_file(builder.folder().root() / tuned_name, text);
    builder.build(winners);
}

}  // namespace pooltune::internal
