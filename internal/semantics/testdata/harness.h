/* Runs cases on records from standard input, and writes what each produced.
 * A record is the number of a case and its data. The includer defines `cases`. */
#include <stdint.h>
#include <string.h>
#include <unistd.h>

enum { DATA = 256, OUTPUT = 320 };

typedef void test_case(unsigned char *data, unsigned char *out);
extern test_case *const cases[];

/* The tracer reads the output's terms at a breakpoint here. */
__attribute__((noipa)) void finished(unsigned char *out) { __asm__ volatile("" : : "r"(out) : "memory"); }

int main(void)
{
    static _Alignas(32) unsigned char record[DATA + 2], out[OUTPUT];

    while (read(0, record, sizeof record) == sizeof record) {
        memset(out, 0, sizeof out);
        cases[record[DATA] | record[DATA + 1] << 8](record, out);
        finished(out);
        if (write(1, out, sizeof out) != sizeof out)
            return 1;
    }
    return 0;
}
