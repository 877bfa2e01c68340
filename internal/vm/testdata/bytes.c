// Reads its input a byte at a time, and does what each byte says.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(void) {
  char c, *heap = malloc(4), block[3];
  int copy = dup(0);
  while (read(0, &c, 1) == 1 && c != 'q') {
    struct timespec now;
    switch (c) {
    case 'b': lseek(0, 2, SEEK_CUR); break;
    case 'c': close(0); break;
    case 'd': read(copy, &c, 1); break;
    case 'h': read(0, heap + 4, 1); break;
    case 'l': c += read(0, block, sizeof block) + block[0]; break;
    case 'r': read(0, (char *)__builtin_frame_address(0) + 9, 1); break;
    case 's': c += read(0, "constant", 1); break;
    case 't': clock_gettime(CLOCK_MONOTONIC, &now); c = now.tv_nsec / 1000; break;
    }
    printf("%d ", c);
    if (c == 'x') *(volatile char *)0 = 0;
  }
  return 0;
}
