/* Many shallow bugs, and a hash that keeps Z3 busy. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;

#define BUG(n) __attribute__((noinline)) void bug##n(volatile char *p) { p[8] = n; }
#define CASE(n) case 8 * n: if (in.bytes[1] == n && in.bytes[2] == 3 * n) bug##n(malloc(8)); break;
#define EACH(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)

EACH(BUG)

__attribute__((noinline)) void unhashed(void) { sink = 1; }

int main(void)
{
    union { unsigned char bytes[16]; uint64_t words[2]; } in = { 0 };

    sink = fread(&in, 1, sizeof in, stdin);
    switch (in.bytes[0]) { EACH(CASE) }
    uint64_t x = in.words[0], y = in.words[1];
    for (int i = 0; i < 3; i++) {
        x = (x ^ y >> 29) * (y | 1) + (x >> 17) * x;
        y = (y ^ x >> 31) * (x | 1) + (y >> 13) * y;
    }
    if (((x ^ 0x0123456789abcdef) | (y ^ 0x1122334455667788)) == 0)
        unhashed();
    return 0;
}
