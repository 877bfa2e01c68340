/* A libFuzzer-style harness that reads one byte too many of an input that starts with '!'. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int constructed, arguments, runs;

__attribute__((constructor)) static void construct(void) { constructed = 1; }

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    arguments = *argc * 100 + (*argv)[*argc - 1][0] - '0';
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    printf("constructed %d, arguments %d, run %d, size %zu", constructed, arguments, ++runs, size);
    return size > 0 && data[0] == '!' ? data[size] : 0;
}

#ifdef WITH_MAIN
int main(void) { abort(); }
#endif
