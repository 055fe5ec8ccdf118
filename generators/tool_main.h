// The `main` of a program that calls Halide.
#pragma once

#include <Halide.h>

#include <iostream>
#include <string_view>

namespace pooltune::internal {

// The exit status. The cause of a failure goes to standard error, after `prefix`.
int run_tool(const auto &run, std::string_view prefix = "") {
    try {
        run();
        return 0;
    } catch (const Halide::Error &error) {  // Not a std::exception.
        std::cerr << prefix << error.what() << '\n';
    } catch (const std::exception &error) {
        std::cerr << prefix << error.what() << '\n';
    }
    return 1;
}

}  // namespace pooltune::internal
