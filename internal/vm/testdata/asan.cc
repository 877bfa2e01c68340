// Each function has one bug that AddressSanitizer sees, or looks as if it had. The input names the one to run.
#define _GLIBCXX_SANITIZE_VECTOR 1
#include <cstdio>
#include <dlfcn.h>
#include <stdexcept>
#include <string>
#include <vector>

#define APART __attribute__((noinline))
#define CASE extern "C" APART void

static volatile long one = 1, sink;
APART static void keep(const void *p) { __asm__ volatile("" ::"r"(p) : "memory"); }

struct Counted {
    int value = 1;
    ~Counted() { sink = value; }
};
namespace space { Counted many[3]; }

CASE past_elements() { std::vector<long> v(2); v.reserve(8); sink = v.data()[one + 1]; }
CASE popped() { std::vector<long> v(4); v.pop_back(); v.data()[one + 2] = 1; keep(&v); }
CASE in_namespace() { sink = space::many[one + 2].value; }
CASE deleted() { Counted *volatile p = new Counted; delete p; sink = p->value; }
CASE array_as_object() { char *volatile p = new char[4]; delete p; }
CASE temporary() { const int *volatile p = &std::max<int>(one, 2); sink = *p; }

APART static void dive(int depth) {
    char line[40 + one];
    std::string text(depth, 'x');
    keep(line), keep(&text);
    if (depth == 0) throw std::runtime_error("thrown");
    if (depth == 7 && one == 2) text.at(100); // the library throws, and it has no checks
    dive(depth - 1);
}
APART static void poke(char *p) { *p = 1; }
APART __attribute__((no_sanitize_address)) static void sweep_stack() {
    char area[30000];
    for (size_t i = 0; i < sizeof area; i += 8) poke(area + i), keep(area);
}
CASE clean_exceptions() {
    for (one = 1; one <= 2; one = one + 1) {
        try { dive(20); } catch (const std::exception &e) { std::puts(e.what()); }
        sweep_stack();
    }
}
CASE clean_containers() {
    std::vector<char> v;
    for (int i = 0; i < 500; i++) {
        v.insert(v.begin() + v.size() / 2, i % 7, char(i));
        if (i % 5 == 0) v.resize(v.size() * 3 / 4);
        if (i % 50 == 0) v.shrink_to_fit();
        for (char c : v) sink = sink + c;
    }
    delete[] new Counted[one + 4];
    std::printf("%zu\n", v.size());
}

int main() {
    char name[32];
    void *run;
    if (std::scanf("%31s", name) != 1 || !(run = dlsym(RTLD_DEFAULT, name))) return 2;
    reinterpret_cast<void (*)()>(run)();
    std::puts("done");
}
