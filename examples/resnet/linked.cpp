// Runs ResNet-50's pooling on kernels that were tuned while this program was built.
#include <iostream>

#include "layers.h"
#include "model_kernels.h"

int main() try {
    const pooltune::Context context;
    context.add(model_kernels());
    run_layers(context);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
