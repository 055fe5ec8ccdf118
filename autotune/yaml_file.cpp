#include "autotune/yaml_file.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "problem/text.h"

namespace pooltune::internal {
namespace {

using Kind = Yaml::Kind;

void set_key(Yaml &node, const std::string &key) {
    node.key = key;
    if (node.kind != Kind::List) return;
    for (Yaml &item : node.children) set_key(item, key);
}

// Turns a map's alternating keys and values into named entries, and then adds those of `<<` that it lacks.
void pair_up(Yaml &map) {
    constexpr size_t longest_key = 64;
    std::vector<Yaml> flat = std::exchange(map.children, {});
    std::map<std::string, int> lines;
    Yaml merged;
    for (size_t i = 0; i + 1 < flat.size(); i += 2) {
        const Yaml &key = flat[i];
        if (key.kind != Kind::Scalar || key.scalar.size() > longest_key) key.fail("a key must be one short word");
        if (const auto [first, fresh] = lines.emplace(key.scalar, key.line); !fresh) {
            key.fail(concat("duplicate key ", excerpt(key.scalar), ": it is already on line ", first->second));
        }
        Yaml &value = key.is("<<") ? merged : map.children.emplace_back();
        value = std::move(flat[i + 1]);
        value.line = key.line;
        set_key(value, key.scalar);
    }
    if (!lines.contains("<<")) return;
    for (const Yaml &source : merged.items()) {
        for (const Yaml &entry : source.entries()) {
            if (lines.emplace(entry.key, entry.line).second) map.children.push_back(entry);
        }
    }
}

// yaml-cpp's own tree keeps duplicate keys, ignores merge keys and lets aliases form cycles, so ours is built from
// the parser's events, where each limit also stops the parse at once.
class TreeBuilder final : public YAML::EventHandler {
public:
    explicit TreeBuilder(const std::string &file) : root_{.file = std::make_shared<std::string>(file)} {}

    Yaml take() { return std::move(root_); }

    void OnDocumentStart(const YAML::Mark &mark) override {
        // The parser makes no progress on a stray comma, and reports empty documents for ever.
        if (mark.pos == last_document_) node(Kind::Null, mark).fail("this is not valid YAML");
        last_document_ = mark.pos;
    }
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark &mark, YAML::anchor_t anchor) override { leaf(node(Kind::Null, mark), anchor); }
    void OnScalar(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                  const std::string &value) override {
        Yaml scalar = node(Kind::Scalar, mark);
        scalar.scalar = value;
        leaf(std::move(scalar), anchor);
    }
    void OnAlias(const YAML::Mark &mark, YAML::anchor_t anchor) override {
        const auto found = anchors_.find(anchor);
        if (found == anchors_.end()) node(Kind::Null, mark).fail("an alias cannot stand inside its own anchor");
        Yaml copy = found->second;
        copy.line = mark.line + 1;
        leaf(std::move(copy), YAML::NullAnchor);
    }
    void OnSequenceStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value) override {
        open(node(Kind::List, mark), anchor);
    }
    void OnMapStart(const YAML::Mark &mark, const std::string &, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value) override {
        open(node(Kind::Map, mark), anchor);
    }
    void OnSequenceEnd() override { close(); }
    void OnMapEnd() override { close(); }

private:
    Yaml node(Kind kind, const YAML::Mark &mark) const {
        return {.kind = kind, .file = root_.file, .line = mark.line + 1};
    }

    void count(const Yaml &value, size_t depth, const Yaml &blame) {
        values_ += 1 + value.scalar.size() / 64;
        if (values_ > max_yaml_values) {
            blame.fail(concat("the file holds more than ", max_yaml_values, " values once aliases are expanded"));
        }
        if (depth > max_yaml_depth) blame.fail(concat("values are nested more than ", max_yaml_depth, " deep"));
        for (const Yaml &child : value.children) count(child, depth + 1, blame);
    }

    void leaf(Yaml value, YAML::anchor_t anchor) {
        count(value, open_.size(), value);
        add(std::move(value), anchor);
    }

    void open(Yaml value, YAML::anchor_t anchor) {
        count(value, open_.size(), value);
        open_.emplace_back(std::move(value), anchor);
    }

    void close() {
        auto [value, anchor] = std::move(open_.back());
        open_.pop_back();
        if (value.kind == Kind::Map) pair_up(value);
        add(std::move(value), anchor);
    }

    void add(Yaml value, YAML::anchor_t anchor) {
        if (anchor != YAML::NullAnchor) {
            count(value, 0, value);
            anchors_[anchor] = value;
        }
        if (!open_.empty()) {
            open_.back().first.children.push_back(std::move(value));
        } else if (root_.kind == Kind::Null) {
            root_ = std::move(value);
        } else if (value.kind != Kind::Null) {
            value.fail("a second YAML document starts here, but a file may hold only one");
        }
    }

    Yaml root_;
    std::vector<std::pair<Yaml, YAML::anchor_t>> open_;
    std::map<YAML::anchor_t, Yaml> anchors_;
    size_t values_ = 0;
    int last_document_ = -1;
};

std::string explain(const YAML::Exception &error, const std::string &text) {
    std::istringstream lines(text);
    std::string line;
    for (int i = 0; i <= error.mark.line; i++) std::getline(lines, line);
    std::string cause = printable(error.msg);
    if (error.msg == YAML::ErrorMsg::MAP_VALUE) {
        cause = "check the indentation, and that a plain space follows the colon here and on the line before";
    }
    if (line.find('\t') < line.find_first_not_of(" \t")) cause = "indent with spaces, not tabs";
    if (line.ends_with('\r')) line.pop_back();
    return concat("this is not valid YAML: ", cause, line.empty() ? "" : concat(", at: ", excerpt(line)));
}

// The parser takes CR alone for part of a line, so a comment would swallow the keys after it.
void refuse_lone_cr(const std::string &text, const std::string &file_name) {
    if (text.find('\0') != std::string::npos) return;  // In UTF-16, that byte is also a half of other characters.
    for (size_t at = text.find('\r'); at < text.size() - 1; at = text.find('\r', at + 1)) {
        if (text[at + 1] == '\n' || text[at + 1] == '\r') continue;
        throw BadInput(concat(printable(file_name), ":", std::count(text.data(), text.data() + at, '\n') + 1,
                              ": this is not valid YAML: end lines with LF or CRLF, not CR alone"));
    }
}

}  // namespace

Yaml parse_yaml(const std::string &text, const std::string &file_name) {
    // The parser can hold a whole bracketed value, at 250 bytes a token, before the builder sees any of it.
    const size_t marks =
        std::count_if(text.begin(), text.end(), [](char c) { return c == '[' || c == '{' || c == ','; });
    if (marks > max_yaml_values) {
        throw BadInput(
            concat(printable(file_name), ": the file has more than ", max_yaml_values, " brackets and commas"));
    }
    refuse_lone_cr(text, file_name);
    std::istringstream stream(text);
    TreeBuilder builder(file_name);
    try {
        YAML::Parser parser(stream);
        while (parser.HandleNextDocument(builder)) continue;
    } catch (const YAML::Exception &error) {
        throw BadInput(concat(printable(file_name), ":", error.mark.line + 1, ": ", explain(error, text)));
    }
    return builder.take();
}

Yaml load_yaml(const std::string &path) {
    if (path.ends_with(".onnx"))
        throw BadInput(concat(printable(path), " is a model: `pooltune import` writes its config"));
    std::ifstream file(path, std::ios::binary);
    std::string text;
    // In blocks, since a pipe or a device has no size to check first.
    for (std::array<char, 65536> block{}; file && text.size() <= max_yaml_bytes;) {
        text.append(block.data(), file.read(block.data(), block.size()).gcount());
    }
    if (text.size() > max_yaml_bytes) {
        throw BadInput(
            concat(printable(path), ": the file is larger than the limit of ", max_yaml_bytes >> 20, " MiB"));
    }
    if (!file.eof()) throw BadInput(concat("cannot read ", printable(path), ": ", std::strerror(errno)));
    return parse_yaml(text, path);
}

std::string yaml_quoted(const std::string &text) {
    YAML::Emitter emitter;
    emitter << YAML::DoubleQuoted << text;
    return emitter.c_str();
}

}  // namespace pooltune::internal
