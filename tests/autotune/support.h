// What the command's tests share.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include "autotune/config.h"
#include "autotune/files.h"
#include "autotune/yaml_file.h"
#include "problem/text.h"

namespace pooltune::internal {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

inline Config config_from(const std::string &text) {
    return read_config(parse_yaml(text, "m.yaml"));
}

// The message of the BadInput that `action` throws.
template <class Action>
std::string refusal(const Action &action) {
    try {
        action();
    } catch (const BadInput &error) {
        return error.what();
    }
    return "(accepted)";
}

inline size_t occurrences(const std::string &text, const std::string &part) {
    size_t count = 0;
    for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + part.size())) count++;
    return count;
}

// An empty folder for each test, whose name needs quoting in any shell.
class FolderTest : public testing::Test {
protected:
    FolderTest() {
        std::string pattern = testing::TempDir() + "pool 'tune' $x XXXXXX";
        if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
        root = pattern;
    }
    ~FolderTest() override { fs::remove_all(root); }

    std::string read(const std::string &file) const { return read_file(root / file); }
    void write(const std::string &file, const std::string &text) const {
        fs::create_directories((root / file).parent_path());
        write_file(root / file, text);
    }

    fs::path root;
};

}  // namespace pooltune::internal
