/* Calls a harness once, for the builds that take a file: run_harness FILE */
#include <stdint.h>

#include "read_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    size_t size;
    char *data = read_file(argv[1], &size);
    return LLVMFuzzerTestOneInput((uint8_t *)data, size);
}
