// Reads or writes a range with one instruction or system call. The input is: how, where, and how many bytes.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 64 };
char first[SIZE], second[SIZE], third[SIZE], other[4 * SIZE];

__attribute__((noinline)) static long use(int how, char *place, size_t n) {
  char *to = how == 'r' ? other : place, *from = how == 'r' ? place : other;
  if (how == 's') __asm__ volatile("rep stosb; cmp %%eax, %%eax" : "+D"(to), "+c"(n) : "a"(7) : "memory", "cc");
  else if (how == 'p') return write(1, place, n);
  else __asm__ volatile("rep movsb; cmp %%eax, %%eax" : "+D"(to), "+S"(from), "+c"(n) : : "memory", "cc");
  return n;
}

int main(void) {
  char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *freed = malloc(SIZE);
  munmap(pages + 4096, 4096);
  free(freed);
  unsigned char in[3];
  if (read(0, in, sizeof in) != sizeof in) return 1;
  char *places[] = {malloc(SIZE), freed, second, pages + 4096 - SIZE, (char *)__builtin_frame_address(0) + 8};
  long result = use(in[0], places[in[1]], in[2]);
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  fprintf(stderr, "%ld %ld %d\n", result, now.tv_nsec, first[0] + third[0]);
  return 0;
}
