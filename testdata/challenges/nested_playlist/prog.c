/* Prints a playlist.
 * File: a size:u16be, that many bytes of boxes, and their Adler-32:u32be.
 * A box is { size:u16be, name:4 letters, body }; the body of a "list" box is more boxes. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HEADER 6
#define TITLE 300

static uint32_t be(const uint8_t *p, int bytes)
{
    uint32_t v = 0;

    while (bytes--)
        v = v << 8 | *p++;
    return v;
}

static uint32_t adler32(const uint8_t *p, size_t n)
{
    uint32_t a = 1, b = 0;

    while (n--) {
        a = (a + *p++) % 65521;
        b = (b + a) % 65521;
    }
    return b << 16 | a;
}

__attribute__((noinline)) void show_title(const uint8_t *body, size_t size)
{
    if (size > TITLE)
        return;
    char *title = malloc(TITLE);
    if (!title)
        exit(1);
    memcpy(title, body, size);
    /* BUG: the longest title leaves no room for its terminator. */
    title[size] = '\0';
    puts(title);
    free(title);
}

static int walk(const uint8_t *p, size_t n, int depth)
{
    while (n >= HEADER) {
        size_t size = be(p, 2);
        const uint8_t *name = p + 2, *body = p + HEADER;

        if (size > n - HEADER)
            return 0;
        if (memcmp(name, "list", 4) == 0 && depth < 4) {
            if (!walk(body, size, depth + 1))
                return 0;
        } else if (memcmp(name, "secs", 4) == 0 && size == 2) {
            printf("%u seconds\n", be(body, 2));
        } else if (memcmp(name, "titl", 4) == 0 && depth == 2) {
            show_title(body, size);
        }
        p += HEADER + size;
        n -= HEADER + size;
    }
    return n == 0;
}

int main(int argc, char **argv)
{
    static uint8_t buf[2048];
    FILE *f = argc > 1 ? fopen(argv[1], "rb") : NULL;

    if (!f)
        return 2;
    size_t n = fread(buf, 1, sizeof buf, f);
    fclose(f);
    if (n < 6 || be(buf, 2) != n - 6)
        return 1;
    if (adler32(buf + 2, n - 6) != be(buf + n - 4, 4))
        return 1;
    return !walk(buf + 2, n - 6, 0);
}
