#include "show.h"
#include <elf.h>
#include <sys/auxv.h>

extern char _start[];
static char zeroed[3 * PAGE];

int main(int argc, char **argv, char **envp) {
  for (int i = 1; i < argc; i++) TEXT(argv[i]);
  while (*envp) TEXT(*envp++);
  for (Elf64_auxv_t *a = (void *)(envp + 1); a->a_type != AT_NULL; a++)
    if (a->a_type == AT_PAGESZ) SHOW(a->a_un.a_val);
  TEXT((char *)getauxval(AT_EXECFN));
  TEXT((char *)getauxval(AT_PLATFORM));
  SHOW(getauxval(AT_ENTRY) == (size_t)_start);
  SHOW(getauxval(AT_BASE) != 0);
  SHOW(getauxval(AT_UID)), SHOW(getauxval(AT_SECURE));
  SHOW(((Elf64_Phdr *)getauxval(AT_PHDR))[getauxval(AT_PHNUM) - 1].p_type);
  SHOW(memcmp(zeroed, zeroed + 1, sizeof zeroed - 1) + zeroed[0]);
  SHOW(read(open("/proc/self/environ", O_RDONLY), zeroed, PAGE));
  SHOW(read(open("/proc/self/cmdline", O_RDONLY), zeroed, PAGE));
  SHOW(syscall(1000));
  SHOW(read(0, zeroed, 100));
  return 0x105;
}
