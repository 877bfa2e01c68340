// Each function breaks a rule of the C or C++ library, or looks as if it did. The input names the one to run.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#define CASE extern "C" __attribute__((noinline)) void

static void *volatile block;
static volatile long zero, sink;
static char *volatile text;
constexpr std::align_val_t wide{64};

CASE array_as_object() { block = new int[4]; delete (int *)block; sink = 1; }
CASE object_as_array() { block = new int; delete[] (int *)block; sink = 1; }
CASE new_as_malloc() { block = new int; free(block); sink = 1; }
CASE malloc_as_new() { block = malloc(4); delete (int *)block; sink = 1; }
CASE new_reallocated() { block = new char[4]; block = realloc(block, 8); }
CASE large_array() { block = new char[1 << 20]; free(block); sink = 1; }
CASE nothrow_array() { block = new (std::nothrow) char[4]; operator delete(block); sink = 1; }
CASE aligned_object() { block = operator new(64, wide); operator delete[](block, wide); sink = 1; }
CASE wrong_size() { block = operator new(24); operator delete(block, 8); sink = 1; }

CASE copy_up() { memcpy(text + 4, text, 5 + zero); sink = 1; }
CASE copy_down() { memcpy(text, text + 4, 5 + zero); sink = 1; }
CASE string_down() { strcpy(text, text + 5); sink = 1; }
CASE bounded_string() { strncpy(text + 2, text, 3 + zero); sink = 1; }
CASE append_self() { strcat(text, text + 8); sink = 1; }
CASE bounded_append() { strncat(text, text, 2 + zero); sink = 1; }

CASE clean_families()
{
    // Enough to reuse chunks, which must not keep their family.
    for (int i = 0; i < 60000; i++) {
        block = new char[900], delete[] (char *)block;
        block = malloc(900), free(block);
        block = operator new(900), operator delete(block, 900);
    }
    block = operator new(0), operator delete(block);
    block = operator new[](70, wide, std::nothrow), operator delete[](block, 70, wide);
    block = nullptr, operator delete(block);
}

CASE clean_new_handler()
{
    std::set_new_handler([] { std::set_new_handler(nullptr), sink = 7; });
    try {
        block = new char[~size_t{0} / 4 + zero];
    } catch (const std::bad_alloc &) {
        sink++;
    }
    if (sink != 8 || operator new(~size_t{0} / 4 + zero, std::nothrow))
        abort();
}

CASE clean_copies()
{
    memcpy(text, text + zero, 8 + zero);
    memcpy(text + 4, text, 4 + zero);
    memcpy(text, text + 4, 4 + zero);
    memcpy(text + 1, text, zero);
    memmove(text + 1, text, 8 + zero);
    strcpy(text, text + 6);
    strncpy(text + 3, text, 3 + zero);
    strncat(text, text, zero);
    snprintf(text, 32, "%s", text + 1);
}

#ifdef OLD_MEMCPY
__asm__(".symver memcpy, memcpy@GLIBC_2.2.5");
#endif

#ifdef OWN_OPERATORS
void *operator new(size_t n) { return (char *)malloc(n + 16) + 16; }
void operator delete(void *p) noexcept { free(p ? (char *)p - 16 : nullptr); }
#endif

#define ROW(f) { #f, f }
static const struct { const char *name; void (*run)(); } cases[] = {
    ROW(array_as_object), ROW(object_as_array), ROW(new_as_malloc), ROW(malloc_as_new), ROW(new_reallocated), ROW(large_array),
    ROW(nothrow_array), ROW(aligned_object), ROW(wrong_size), ROW(copy_up), ROW(copy_down), ROW(string_down), ROW(bounded_string),
    ROW(append_self), ROW(bounded_append), ROW(clean_families), ROW(clean_new_handler), ROW(clean_copies),
};

int main()
{
    static char name[32], buffer[64] = "0123456789";

    text = buffer;
    scanf("%31s", name);
    for (auto &each : cases)
        if (strcmp(each.name, name) == 0)
            return each.run(), 0;
    return 2;
}
