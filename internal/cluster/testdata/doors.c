/* The first eight bytes of the input are a key, which neither mutation nor the solver can guess.
 * So a worker that gets through a door was either told the key, or sent an input by one that was. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define FACTOR 0x9e3779b97f4a7c15u
#define KEY(word) ((word) * FACTOR)

static volatile uint64_t factor = FACTOR;
static volatile int sink;

__attribute__((noinline)) void overflow(volatile char *p) { p[8] = 1; }

__attribute__((noinline)) void hall(void) { sink = 1; }

int main(void)
{
    uint64_t in[2] = { 0 };
    sink = read(0, in, sizeof in);
    volatile long double opaque = (int64_t)in[0]; /* the solver has no model of the x87 */
    uint64_t key = (int64_t)opaque * factor;

    if (key == KEY(0x6b72617664726161u)) /* "aardvark" */
        hall();
    if (key == KEY(0x6472617a7a696c62u)) /* "blizzard" */
        sink = 2;
    if (key == KEY(0x676e696873617263u)) /* "crashing" */
        overflow(malloc(8));
    if (key == KEY(0x656c6261766c6f73u) && in[1] * factor == 0x1122334455667788) /* "solvable", and a job for the solver */
        overflow(malloc(8));
    if (key == KEY(0x7265766f676e6168u)) /* "hangover" */
        for (;;)
            sink++;
    return 0;
}
