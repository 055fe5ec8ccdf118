// The folder that -o names, held by one run at a time.
#pragma once

#include "autotune/files.h"

namespace pooltune::internal {

class OutputFolder {
public:
    // Creates and locks the folder. Throws BadInput if another run holds it.
    explicit OutputFolder(const fs::path &path);
    OutputFolder(const OutputFolder &) = delete;
    OutputFolder &operator=(const OutputFolder &) = delete;
    ~OutputFolder();

    const fs::path &root() const { return root_; }
    // Compiled kernels, kept between runs.
    fs::path objects() const { return root_ / ".pooltune" / "objects"; }
    // What --runner sends, kept between runs too.
    fs::path pack() const { return root_ / ".pooltune" / "pack"; }
    // Empty when a run starts, and removed when it ends.
    fs::path scratch() const { return root_ / ".pooltune" / "scratch"; }

    // Throws BadInput if writing the file `name` here would overwrite `input`.
    void protect(const fs::path &input, const std::string &name) const;
    // Throws if the disk is full, which a tool that has just failed may not have said.
    void require_space() const;

private:
    fs::path root_;
    FileDescriptor lock_;
};

}  // namespace pooltune::internal
