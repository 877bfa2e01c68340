// A use after free behind templates, a namespace and a lambda.
#include <cstdio>
#include <string>
#include <vector>

namespace depot {

template <class T> struct Stock {
    std::vector<T> items;

    __attribute__((noinline)) void add(const T &item)
    {
        items.push_back(item); // add
        std::puts("added");
    }
    __attribute__((noinline)) T weigh(const T *item, const std::string &unit) const
    {
        return *item + static_cast<T>(unit.size()); // weigh
    }
};

} // namespace depot

int main()
{
    depot::Stock<long> stock;
    stock.add(1);
    const long *first = stock.items.data();
    if (std::getchar() == 'u')
        stock.add(2);
    auto show = [&](const char *unit) __attribute__((noinline)) { std::printf("%ld\n", stock.weigh(first, unit)); };
    show("kg");
}
