/* Applies settings to a sample buffer.
 * Stdin: text lines of "[section]" and "name=HEX". Names are matched by their hash. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    uint8_t *samples;
    size_t size;
    int unlocked;
};

static uint32_t hash(const char *name)
{
    uint32_t h = 5381;

    while (*name)
        h = h * 33 + (uint8_t)*name++;
    return h;
}

__attribute__((noinline)) void trim(struct buffer *b, size_t size)
{
    if (size == 0 || size > b->size)
        return;
    /* BUG: b->size keeps its value. */
    b->samples = realloc(b->samples, size);
    if (!b->samples)
        exit(1);
}

__attribute__((noinline)) void fill(struct buffer *b, int level)
{
    memset(b->samples, level, b->size);
    printf("level %d\n", b->samples[0]);
}

static void apply(struct buffer *b, const char *name, unsigned long value)
{
    uint32_t h = hash(name);

    if (h == 0x7c973524u) /* gain */
        printf("gain %lu\n", value);
    else if (h == 0x7c96cb2cu) /* fill */
        fill(b, value & 0xff);
    else if (h == 0x7c953e80u) /* code */
        b->unlocked = value * 0x9e3779b1u % 0x100000000u == 0x3ac51d07u;
    else if (h == 0x7c9e9e61u && b->unlocked) /* trim */
        trim(b, value);
}

int main(void)
{
    struct buffer b = { calloc(1, 64), 64, 0 };
    int in_service = 0;
    char line[80];

    if (!b.samples)
        return 2;
    while (fgets(line, sizeof line, stdin)) {
        char *value = strchr(line, '=');

        line[strcspn(line, "\n")] = '\0';
        if (line[0] == '[') {
            in_service = strcmp(line, "[field-service]") == 0;
        } else if (value && in_service) {
            *value++ = '\0';
            apply(&b, line, strtoul(value, NULL, 16));
        }
    }
    free(b.samples);
    return 0;
}
