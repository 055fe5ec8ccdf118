// Files that are written safely. Failures throw std::system_error, with the path.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pooltune::internal {

namespace fs = std::filesystem;

// Throws errno's error, after `action`, if `result` is negative.
long check_errno(long result, std::string_view action);

class FileDescriptor {
public:
    explicit FileDescriptor(long number = -1) : number_(static_cast<int>(number)) {}
    FileDescriptor(const fs::path &path, int flags, int mode = 0666);
    FileDescriptor(FileDescriptor &&other) noexcept { std::swap(number_, other.number_); }
    FileDescriptor &operator=(FileDescriptor &&other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~FileDescriptor();

    int get() const { return number_; }

private:
    int number_ = -1;
};

std::string read_file(const fs::path &path);
// For scratch files.
void write_file(const fs::path &path, std::string_view bytes);
// The bytes are on disk when this returns.
void append_to_file(const fs::path &path, std::string_view bytes);
// A reader, or a crash at any moment, finds either the old file or all of the new one.
void replace_file(const fs::path &path, std::string_view bytes);

}  // namespace pooltune::internal
