// Max pooling and its gradient with nothing tuned: the runtime's general kernels serve every layer.
#include <cstdint>
#include <iostream>
#include <vector>

#include <pooltune/pooltune.hpp>

static void print(const char *name, const std::vector<float> &values) {
    std::cout << name << " =";
    for (const float value : values) std::cout << ' ' << value;
    std::cout << '\n';
}

int main() try {
    const pooltune::Context context;
    const pooltune::Plan plan =
        context.plan({.op = pooltune::Op::Max, .shape = {1, 1, 2, 4}, .kernel = {2, 2}, .stride = {2, 2}});
    std::cout << plan.explain();

    const std::vector<float> x = {1, 5, 2, 0,  //
                                  3, 4, 8, 6};
    std::vector<float> y(plan.output_elements());
    std::vector<uint8_t> saved(plan.saved_bytes());
    plan.forward_training({.x = x.data(), .y = y.data(), .saved = saved.data()});
    print("y", y);

    const std::vector<float> dy = {10, 20};
    std::vector<float> dx(x.size());
    plan.backward({.dy = dy.data(), .saved = saved.data(), .dx = dx.data()});
    print("dx", dx);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
