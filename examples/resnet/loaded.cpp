// Runs ResNet-50's pooling on the kernels that `pooltune tune` wrote.
#include <iostream>

#include "layers.h"

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::cerr << "usage: resnet_loaded path/to/kernels.so\n";
        return 2;
    }
    const pooltune::Context context;
    context.load(argv[1]);
    run_layers(context);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
