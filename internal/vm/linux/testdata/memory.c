#include "show.h"

#define RW (PROT_READ | PROT_WRITE)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)

static int zero;

static long writable(void *p) { return syscall(SYS_read, zero, p, 1); }

static void anonymous(void) {
  TRY(mmap(0, 0, RW, ANON, -1, 0));
  TRY(mmap(0, PAGE, RW, MAP_ANONYMOUS, -1, 0));
  TRY(syscall(SYS_mmap, 0L, -1L, RW, ANON, -1, 0L));
  TRY(mmap(0, 1L << 60, RW, ANON, -1, 0));
  TRY(mmap((void *)0x40000001, PAGE, RW, ANON | MAP_FIXED, -1, 0));
  char *p = mmap(0, 8 * PAGE, RW, ANON, -1, 0);
  TRY(mmap(p, PAGE, RW, ANON | MAP_FIXED_NOREPLACE, -1, 0));
  SHOW(munmap(p + 1, PAGE));
  SHOW(munmap(p, 0));
  SHOW(munmap(p + 2 * PAGE, 3 * PAGE));
  SHOW(syscall(SYS_mprotect, p + 1, PAGE, RW));
  SHOW(mprotect(p, 3 * PAGE, RW));
  SHOW(mprotect(p, PAGE, 0x100));
  SHOW(madvise(p, 3 * PAGE, MADV_NORMAL));
  SHOW(madvise(p, PAGE, 999));
  SHOW(msync(p + 2 * PAGE, PAGE, MS_ASYNC));
  SHOW(mprotect(p + PAGE, 1, PROT_READ));
  SHOW(writable(p + PAGE));
  SHOW(syscall(SYS_read, zero, p + PAGE - 3, 10));
  SHOW(mprotect(p + PAGE, 1, RW));
  p[0] = 1, p[PAGE] = 2;
  SHOW(madvise(p, PAGE, MADV_DONTNEED));
  SHOW(p[0] + p[PAGE]);

  SHOW(mremap(p, 2 * PAGE, 4 * PAGE, 0) == p);
  TRY(mremap(p, 4 * PAGE, 6 * PAGE, 0));
  TRY(mremap(p, 4 * PAGE, 0, 0));
  TRY(mremap(p + 4 * PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE));
  char *q = mremap(p, 4 * PAGE, 64 * PAGE, MREMAP_MAYMOVE);
  SHOW(q[PAGE] + q[63 * PAGE]);
  SHOW(writable(p));
  SHOW(mremap(q, 64 * PAGE, 2 * PAGE, 0) == q);
  SHOW(writable(q + 2 * PAGE));
  SHOW(mremap(q, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, p + 5 * PAGE) == p + 5 * PAGE);
  SHOW(p[6 * PAGE]);

  char *end = (char *)syscall(SYS_brk, 0);
  SHOW((char *)syscall(SYS_brk, end + 3 * PAGE) - end);
  SHOW(writable(end + 2 * PAGE));
  SHOW((char *)syscall(SYS_brk, end) - end);
  SHOW(writable(end + 2 * PAGE));
  SHOW((char *)syscall(SYS_brk, -1L) - end);
}

static void files(void) {
  int fd = open("big", O_RDONLY);
  TRY(mmap(0, PAGE, RW, MAP_PRIVATE, 99, 0));
  TRY(mmap(0, PAGE, RW, MAP_SHARED, fd, 0));
  TRY(syscall(SYS_mmap, 0L, PAGE, RW, MAP_PRIVATE, fd, 1L));
  TRY(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, open("dir", O_RDONLY), 0));
  TRY(mmap(0, PAGE, RW, MAP_PRIVATE, zero, 0));
  SHOW(mprotect(mmap(0, PAGE, PROT_READ, MAP_SHARED, fd, 0), PAGE, RW));
  char *p = mmap(0, 2 * PAGE, RW, MAP_PRIVATE, fd, PAGE);
  SHOW(p[PAGE + 5]++);
  SHOW(madvise(p + PAGE, PAGE, MADV_DONTNEED));
  SHOW(p[PAGE + 5]++);
  p = mremap(p, 2 * PAGE, 9 * PAGE, MREMAP_MAYMOVE);
  SHOW(p[PAGE + 5] * 1000 + p[8 * PAGE + 1]);

  char text[32] = "";
  fd = open("host.txt", O_RDWR);
  p = mmap(0, PAGE, RW, MAP_SHARED, fd, 0);
  p[1] = '#';
  pwrite(fd, "%", 1, 2);
  pread(fd, text, sizeof text, 0);
  TEXT(text), TEXT(p);
  p[3] = '!';
  munmap(p, PAGE);
  pread(fd, text, sizeof text, 0);
  TEXT(text);
}

static void stack(void) {
  pthread_attr_t attr;
  char *base;
  size_t size;
  SHOW(pthread_getattr_np(pthread_self(), &attr)); // glibc reads /proc/self/maps for this
  pthread_attr_getstack(&attr, (void **)&base, &size);
  SHOW((char *)&size >= base && (char *)&size < base + size);
}

int main(void) {
  zero = open("/dev/zero", O_RDONLY);
  TEXT("start"); // lets the C library allocate before the break is moved by hand
  anonymous(), files(), stack();
}
