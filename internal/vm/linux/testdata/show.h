// Each program here prints what its system calls return. A test compares that with the real kernel's answers.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define BAD ((void *)8)

static inline long show(int line, const char *text, long value) {
  printf("%d: %s = %ld", line, text, value);
  if (value == -1) printf(" (%s)", strerror(errno));
  putchar('\n');
  return value;
}

// SHOW prints a value. TRY prints only whether a call failed, for results that are addresses or ids.
#define SHOW(x) show(__LINE__, #x, (errno = 0, (long)(x)))
#define TRY(x) show(__LINE__, #x, -((long)(x) == -1))
#define TEXT(s) printf("%d: \"%s\"\n", __LINE__, s)
