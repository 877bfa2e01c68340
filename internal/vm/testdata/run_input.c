/* Runs its input as machine code, with a heap object in each argument register. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *p = malloc(64);

    for (int i = 0; i < 4096; i++)
        code[i] = 0xc3;
    if (read(0, code, 4000) < 0 || mprotect(code, 4096, PROT_READ | PROT_EXEC) != 0)
        return 1;
    ((void (*)(char *, char *, char *, char *))code)(p, p, p, p);
    return 0;
}
