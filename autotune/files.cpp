#include "autotune/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "autotune/message.h"

namespace pooltune::internal {
namespace {

void write_bytes(const fs::path &path, int flags, std::string_view bytes, const fs::path &shown) {
    const FileDescriptor file(path, O_WRONLY | O_CREAT | flags);
    const std::string action = "cannot write " + printable(shown.string());
    while (!bytes.empty()) bytes.remove_prefix(check_errno(write(file.get(), bytes.data(), bytes.size()), action));
}

}  // namespace

long check_errno(long result, std::string_view action) {
    const int error = errno;
    if (result < 0) throw std::system_error(error, std::generic_category(), std::string(action));
    return result;
}

FileDescriptor::FileDescriptor(const fs::path &path, int flags, int mode) {
    const std::string action = "cannot open " + printable(path.string());
    number_ = static_cast<int>(check_errno(open(path.c_str(), flags | O_CLOEXEC, mode), action));
}

FileDescriptor::~FileDescriptor() {
    if (number_ >= 0) close(number_);
}

std::string read_file(const fs::path &path) {
    const FileDescriptor file(path, O_RDONLY);
    const std::string action = "cannot read " + printable(path.string());
    std::string bytes;
    std::array<char, 65536> block{};
    while (const long size = check_errno(read(file.get(), block.data(), block.size()), action)) {
        bytes.append(block.data(), size);
    }
    return bytes;
}

void write_file(const fs::path &path, std::string_view bytes) {
    write_bytes(path, O_TRUNC, bytes, path);
}

void append_to_file(const fs::path &path, std::string_view bytes) {
    write_bytes(path, O_APPEND | O_DSYNC, bytes, path);
}

void replace_file(const fs::path &path, std::string_view bytes) {
    // The folder's lock makes one fixed name enough, so a crash leaves at most one stray file, which is then reused.
    const fs::path partial = path.parent_path() / ".pooltune-partial";
    try {
        write_bytes(partial, O_TRUNC | O_DSYNC, bytes, path);
        fs::rename(partial, path);
    } catch (const std::system_error &) {
        unlink(partial.c_str());  // It may be what fills the disk.
        throw;
    }
}

}  // namespace pooltune::internal
