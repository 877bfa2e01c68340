/* A box office, with one planted bug for SymFuzz to find.
 *
 * The input is "TICKETS\n" and then orders of twelve bytes:
 * a command, a row (A-H), a seat (0-9), an eight-byte voucher and a newline.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 8, SEATS = 10 };

struct order {
    char command, row, seat;
    char voucher[8];
    char newline;
};

/* One voucher in 2^64 is genuine, so mutation alone never finds it. */
static int is_genuine(const char *voucher)
{
    uint32_t serial, proof;

    memcpy(&serial, voucher, 4);
    memcpy(&proof, voucher + 4, 4);
    return serial * 2654435761u + proof == 0x5ea75a1e && (proof ^ proof >> 11) * 40503u == 0xb0c0ff1c;
}

__attribute__((noinline)) void upgrade(char *taken, int row, int seat, const char *voucher)
{
    if (!taken[row * SEATS + seat] || !is_genuine(voucher)) {
        puts("upgrade refused");
        return;
    }
    /* The bug: a guest in the front row is moved forward too, out of the array. */
    taken[row * SEATS + seat] = 0;
    taken[(row - 1) * SEATS + seat] = 1;
    puts("upgraded");
}

static void serve(char *taken, const struct order *order)
{
    int row = order->row - 'A', seat = order->seat - '0';

    if (row < 0 || row >= ROWS || seat < 0 || seat >= SEATS) {
        puts("no such seat");
    } else if (order->command == 'b') {
        puts(taken[row * SEATS + seat] ? "already taken" : "booked");
        taken[row * SEATS + seat] = 1;
    } else if (order->command == 'c') {
        puts("cancelled");
        taken[row * SEATS + seat] = 0;
    } else if (order->command == 'u') {
        upgrade(taken, row, seat, order->voucher);
    }
}

int main(int argc, char **argv)
{
    FILE *input = argc > 1 ? fopen(argv[1], "rb") : stdin;
    char header[8];
    struct order order;

    if (!input || fread(header, sizeof header, 1, input) != 1 || memcmp(header, "TICKETS\n", sizeof header) != 0) {
        fputs("not a list of orders\n", stderr);
        return 2;
    }
    char *taken = calloc(ROWS, SEATS);
    while (taken && fread(&order, sizeof order, 1, input) == 1)
        serve(taken, &order);
    free(taken);
    return 0;
}
