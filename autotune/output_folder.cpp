#include "autotune/output_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "autotune/message.h"

namespace pooltune::internal {

OutputFolder::OutputFolder(const fs::path &path) {
    if (path.empty()) throw BadInput("the output folder's name is empty");
    root_ = fs::absolute(path);
    std::error_code error;
    fs::create_directories(objects(), error);
    if (error) throw BadInput("cannot use " + printable(path.string()) + " as the output folder: " + error.message());

    // The kernel drops the lock when its holder dies, so there is never a stale one to clear.
    lock_ = FileDescriptor(root_ / ".pooltune" / "lock", O_RDWR | O_CREAT);
    const std::string action = "cannot lock " + printable(path.string());
    const int locked = flock(lock_.get(), LOCK_EX | LOCK_NB);
    if (locked < 0 && errno == EWOULDBLOCK) throw BadInput(action + ": another pooltune is writing to it");
    check_errno(locked, action);

    write_file(root_ / ".pooltune" / ".gitignore", "*\n");
    fs::remove_all(scratch());
    fs::create_directory(scratch());
}

OutputFolder::~OutputFolder() {
    std::error_code ignored;  // The next run tries again.
    fs::remove_all(scratch(), ignored);
}

void OutputFolder::protect(const fs::path &input, const std::string &name) const {
    std::error_code missing;
    if (fs::equivalent(input, root_ / name, missing)) {
        throw BadInput(printable(input.string()) + " is the input, but this run would write its " + name +
                       " there: rename the input, or choose another folder with -o");
    }
}

void OutputFolder::require_space() const {
    const fs::path probe = scratch() / "free-space";
    replace_file(probe, std::string(size_t{1} << 20, ' '));  // More than any one candidate needs.
    fs::remove(probe);
}

}  // namespace pooltune::internal
