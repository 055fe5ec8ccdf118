// PTX text as a sequence of words, strings and single punctuation marks.
#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

#include "tests/cuda_standin/error.h"

namespace pooltune::standin {

class Tokens {
public:
    explicit Tokens(std::string_view text) : rest(text) { advance(); }

    // Empty at the end of the text.
    std::string_view peek() const { return next; }
    int line() const { return taken_line; }

    std::string_view take() {
        if (next.empty()) refuse("the text ends too early");
        const std::string_view taken = next;
        taken_line = next_line;
        advance();
        return taken;
    }

    bool accept(std::string_view token) {
        if (next != token) return false;
        take();
        return true;
    }

    void expect(std::string_view token) {
        const std::string_view found = take();
        if (found != token) refuse("expected '" + std::string(token) + "', not '" + std::string(found) + "'");
    }

    bool at_number() const { return next == "-" || (!next.empty() && std::isdigit(uint8_t(next[0]))); }

    // An integer, or the bits of a float written in hexadecimal.
    uint64_t number() {
        const bool negative = accept("-");
        const std::string_view word = take();
        std::string_view digits = word.substr(0, word.size() - word.ends_with('U'));
        int base = digits.starts_with('0') ? 8 : 10;
        if (base == 8 && digits.find_first_of("xXfFdD") == 1) {
            base = 16;
            digits.remove_prefix(2);
        }
        uint64_t value = 0;
        const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
        if (error != std::errc() || end != digits.end()) refuse("unknown number '" + std::string(word) + "'");
        return negative ? -value : value;
    }

    [[noreturn]] void refuse(const std::string &reason) const {
        throw Error(Code::invalid_ptx, "line " + std::to_string(taken_line) + ": " + reason);
    }

private:
    static bool in_word(char c) { return std::isalnum(uint8_t(c)) || c == '_' || c == '.' || c == '$' || c == '%'; }

    size_t through(std::string_view end, size_t from) const {
        const size_t found = rest.find(end, from);
        return found == rest.npos ? rest.size() : found + end.size();
    }

    std::string_view cut(size_t length) {
        const std::string_view piece = rest.substr(0, length);
        next_line += int(std::ranges::count(piece, '\n'));
        rest.remove_prefix(piece.size());
        return piece;
    }

    void advance() {
        for (;;) {
            cut(rest.find_first_not_of(" \t\r\n"));
            if (!rest.starts_with("//") && !rest.starts_with("/*")) break;
            cut(through(rest[1] == '/' ? "\n" : "*/", 2));
        }
        const size_t word = std::ranges::find_if_not(rest, in_word) - rest.begin();
        next = cut(rest.starts_with('"') ? through("\"", 1) : std::max<size_t>(word, 1));
    }

    std::string_view rest, next;
    int next_line = 1, taken_line = 1;
};

}  // namespace pooltune::standin
