/* A luggage locker. This version has no bug; lockers.patch adds one.
 *
 * Standard input is requests of six bytes: a command, a four-byte code and a newline.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct locker {
    uint32_t code;
    unsigned visits;
};

struct {
    unsigned below;
    const char *name;
} halls[] = { { 40, "north" }, { 100, "south" } };

static int is_master_key(uint32_t code)
{
    return (code ^ code >> 13) * 2246822519u == 0x10c4e125;
}

__attribute__((noinline)) void show_hall(uint32_t code)
{
    const char *name = NULL;

    for (int i = 0; i < 2 && !name; i++)
        if (code % 100 < halls[i].below)
            name = halls[i].name;
    printf("hall %c\n", name[0]);
}

int main(void)
{
    struct locker *locker = NULL;
    char request[6];
    uint32_t code;

    while (fread(request, sizeof request, 1, stdin) == 1) {
        memcpy(&code, request + 1, sizeof code);
        if (request[0] == 'r' && !locker && (locker = calloc(1, sizeof *locker))) {
            locker->code = code;
            show_hall(code);
        } else if (request[0] == 'o' && locker) {
            printf("visit %u\n", locker->code == code ? ++locker->visits : 0);
        } else if (request[0] == 'e' && is_master_key(code)) {
            free(locker);
            locker = NULL;
            puts("emptied");
        }
    }
    free(locker);
    return 0;
}
