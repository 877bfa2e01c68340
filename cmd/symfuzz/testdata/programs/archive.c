/* A reader of records, each a type, a length and a body, with a target for every verdict. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noinline, used))

static volatile int sink;
static volatile uint32_t admin_key = 2; /* no square leaves this remainder */

KEEP void read_name(const uint8_t *body, size_t size)
{
    char *name = malloc(16);

    memcpy(name, body, size);
    sink = *(volatile char *)name;
    free(name);
}

KEEP void read_comment(const uint8_t *body, size_t size)
{
    for (size_t i = 0; i < size; i++)
        sink += body[i];
}

KEEP void erase_index(void) { sink = 0; }

KEEP void run_as_admin(void)
{
    erase_index();
    sink++;
}

KEEP void log_in(const uint8_t *body, size_t size)
{
    uint32_t key;

    if (size != sizeof key)
        return;
    memcpy(&key, body, sizeof key);
    if (key * key == admin_key)
        run_as_admin();
}

KEEP void read_legacy(void) { sink = 1; }

KEEP void read_record(int type, const uint8_t *body, size_t size)
{
    if (type == 'N')
        read_name(body, size);
    else if (type == 'C')
        read_comment(body, size);
    else if (type == 'L')
        log_in(body, size);
}

int main(int argc, char **argv)
{
    static uint8_t data[1024];
    FILE *input = argc > 1 ? fopen(argv[1], "rb") : stdin;
    size_t size = fread(data, 1, sizeof data, input);

    if (size < 4 || memcmp(data, "ARC1", 4) != 0)
        return 1;
    for (size_t at = 4; at + 2 <= size && data[at + 1] <= size - at - 2; at += 2 + data[at + 1])
        read_record(data[at], data + at + 2, data[at + 1]);
    return 0;
}
