/* Bugs that static analyzers see. */
#include <stdio.h>
#include <stdlib.h>

static void release(int *count)
{
    free(count); /* release */
}

int reuse(int command)
{
    int *count = malloc(sizeof *count); /* allocate */

    if (!count)
        return 0;
    *count = command;
    if (command == 'u') {
        release(count);
        return *count; /* reuse */
    }
    free(count);
    return 0;
}

int follow(int command)
{
    int *count = NULL;

    if (command != 'n')
        count = &command;
    return *count; /* follow */
}

int main(void)
{
    int command = getchar();

    return reuse(command) + follow(command);
}
