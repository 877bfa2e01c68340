// Each function has one kind of undefined behaviour, or looks as if it had. The input names the one to run.
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

#define APART __attribute__((noinline))
#define CASE extern "C" APART void

// Volatile, so that the compiler sees no bug and removes nothing.
static volatile int one = 1, zero, most = INT_MAX;
static volatile long sink;
static char *volatile nothing;
alignas(8) static char bytes[16];
static int table[5], after[5];
enum Small { low, high };

APART __attribute__((nonnull)) static void takes(char *p) { sink = 1; }
APART __attribute__((returns_nonnull)) static char *gives() { return nothing; }
APART static int ends(int n) { if (n) return sink; }

CASE add() { sink = most + one; }
CASE subtract() { sink = -most - (one + one); }
CASE multiply() { sink = LONG_MAX * (one + one); }
CASE wide_add() { volatile __int128 large = (unsigned __int128)-1 >> 1; large = large + one; }
CASE negate() { volatile int least = INT_MIN; sink = -least; }
CASE divide() { sink = one / zero; }
CASE divide_least() { volatile int least = INT_MIN, minus = -1; sink = least / minus; }
CASE shift_far() { sink = one << (one + 31); }
CASE shift_back() { sink = one >> -one; }
CASE shift_out() { sink = most << (one + one); }
CASE index_past() { sink = table[one + 5] + after[0]; }
CASE null_load() { sink = *nothing; }
CASE null_store() { *nothing = 1; }
CASE misaligned() { sink = *reinterpret_cast<int *>(bytes + one); }
CASE bad_bool() { std::memset(bytes, one + 6, 1); sink = *reinterpret_cast<volatile bool *>(bytes); }
CASE bad_enum() { std::memset(bytes, one + 6, 1); sink = *reinterpret_cast<Small *>(bytes); }
CASE bad_cast() { volatile double large = 1e30; sink = int(large); }
CASE empty_array() { char line[zero]; nothing = line; }
CASE null_argument() { takes(nothing); sink = 2; }
CASE null_result() { nothing = gives(); }
CASE wrap_pointer() { char *volatile p = bytes; nothing = p - (long(one) << 62); }
CASE no_bits() { sink = __builtin_ctz(zero); }
CASE unreachable() { if (one) __builtin_unreachable(); sink = 1; }
CASE no_result() { sink = ends(zero); }
CASE goes_on() { for (int i = 0; i < 1000; i++) add(); shift_far(); sink = 1; }

#ifndef NO_TYPES
struct Left { virtual ~Left() {} long l = 1; };
struct Right { virtual ~Right() {} long r = 2; };
struct Both : Left, Right { long b = 3; };
struct Further : Both { long f = 4; };
struct Shared : virtual Right { long s = 5; };
template <class T> APART static T *hide(T *p) { __asm__ volatile("" : "+r"(p)); return p; }

CASE wrong_class() { sink = static_cast<Both *>(hide<Left>(new Left))->l; }
CASE wrong_offset() { sink = reinterpret_cast<Right *>(hide<Left>(new Both))->r; }
CASE clean_classes() {
    for (int i = 0; i < 3; i++) {
        Right *r = hide<Right>(new Further), *s = hide<Right>(new Shared);
        std::printf("%ld %ld %ld\n", r->r + s->r, static_cast<Both *>(r)->b, static_cast<Further *>(r)->l);
        delete r, delete s;
    }
}
#endif

#ifdef __clang__
CASE unsigned_add() { sink = UINT_MAX + unsigned(one); }
CASE truncated() { volatile signed char c = most; }
CASE sign_change() { volatile unsigned u = -one; }
CASE null_offset() { nothing = nothing + one; }
CASE float_division() { volatile double d = 1.5; d = d / double(zero); }
#endif

#if defined __clang__ && !defined NO_TYPES
CASE wrong_function() { void (*volatile f)(long) = reinterpret_cast<void (*)(long)>(add); most = 0; f(1); }
#endif

CASE clean_arithmetic() { std::printf("%d %d %d\n", most - one, one << 30, table[one + 3]); }

int main() {
    char name[32];
    void *run;
    if (std::scanf("%31s", name) != 1 || !(run = dlsym(RTLD_DEFAULT, name))) return 2;
    reinterpret_cast<void (*)()>(run)();
    std::puts("done");
}
