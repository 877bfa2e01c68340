/* Each line marked "bit N" runs only if bit N of the argument is set, and faults if the second argument is N. */
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline))

volatile int sink;
int *volatile places[8];

static inline int twice(const int *p)
{
    return 2 * *p; /* bit 1 */
}

static inline __attribute__((always_inline)) int thrice(const int *p)
{
    return 3 * *p;
}

KEEP void hoisting(int bits, int n)
{
    for (int i = 0; i < n; i++) {
        if ((bits ^ sink) & 1)
            *places[0] = 0x1234567 * n + 0x7654321; /* bit 0 */
        sink = 0;
    }
}

KEEP void inlining(int bits)
{
    /* This comment has no code. */
    if (bits & 2)
        sink = twice(places[1]);
    if (bits & 4)
        sink = thrice(places[2]); /* bit 2 */
}

KEEP int dividing(int bits, int by)
{
    if (bits & 8)
        return 1000 / by; /* bit 3 */
    return 0;
}

KEEP void calling(int bits, size_t n)
{
    if (bits & 16) {
        memset(places[4], 0, n); /* bit 4 */
        sink = 0;
    }
}

KEEP void counting(int n)
{
    while (n--)
        sink = abs(rand()) % (rand() | 1) + *places[5]; /* once a turn */
}

int main(int argc, char **argv)
{
    static int cell;
    int bits = atoi(argv[1]), faulty = atoi(argv[2]);

    for (int i = 0; i < 8; i++)
        places[i] = i == faulty ? NULL : &cell;
    hoisting(bits, argc);
    inlining(bits);
    sink = dividing(bits, faulty != 3);
    calling(bits, argc);
    counting(argc);
    return 0;
}
