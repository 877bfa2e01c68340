// Uses exceptions, RTTI, streams and a thread. The input names a form of operator new whose object is used after its delete.
#include <iostream>
#include <map>
#include <memory>
#include <new>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <typeinfo>

struct Shape { virtual ~Shape() = default; };
struct Circle : Shape { ~Circle() override { std::cout << "unwound\n"; } };

static volatile char sink;

__attribute__((noinline)) static void allocate(const std::string &chosen)
{
    constexpr std::align_val_t wide{256};
    auto use = [&](const char *form, void *block, auto release) {
        volatile char *volatile bytes = static_cast<char *>(block);
        bytes[23] = 1;
        release(block);
        if (chosen == form)
            sink = bytes[0];
    };
    use("plain", operator new(24), [](void *p) { operator delete(p); });
    use("array", operator new[](24), [](void *p) { operator delete[](p); });
    use("nothrow", operator new(24, std::nothrow), [](void *p) { operator delete(p, std::nothrow); });
    use("aligned", operator new(24, wide), [](void *p) { operator delete(p, wide); });
    use("aligned-array", operator new[](24, wide), [](void *p) { operator delete[](p, 24, wide); });
    use("sized", operator new(24), [](void *p) { operator delete(p, 24); });
}

int main()
{
    std::string form;
    double radius = 0;
    std::cin >> form >> radius;
    allocate(form);
    std::map<std::string, double> sizes{{form, radius}};
    try {
        std::unique_ptr<Shape> shape = std::make_unique<Circle>();
        std::cout << typeid(*shape).name() << ' ' << !!dynamic_cast<Circle *>(shape.get()) << '\n';
        sizes.at("absent");
    } catch (const std::out_of_range &error) {
        std::cout << error.what() << '\n';
    }
    try {
        sink = *static_cast<char *>(operator new(~size_t{0} / 2 - sink));
    } catch (const std::bad_alloc &) {
        std::cout << "refused\n";
    }
    std::ostringstream text;
    std::thread([&] { text << std::scientific << sizes[form]; }).join();
    std::cout << text.str() << std::endl;
}
