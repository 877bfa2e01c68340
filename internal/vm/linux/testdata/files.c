#include "show.h"
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

static char buf[2 * PAGE];
static struct stat st;

static void dump(const char *path) {
  int fd = open(path, O_RDONLY);
  long n = SHOW(read(fd, buf, 64));
  for (long i = 0; i < n; i++) printf("%02x", buf[i]);
  putchar('\n');
  close(fd);
}

static void opening(void) {
  SHOW(open("missing", O_RDONLY));
  SHOW(open("", O_RDONLY));
  SHOW(syscall(SYS_open, BAD, O_RDONLY));
  SHOW(open("host.txt/", O_RDONLY));
  SHOW(open("host.txt/x", O_RDONLY));
  SHOW(open("host.txt", O_RDONLY | O_DIRECTORY));
  SHOW(open("host.txt", O_CREAT | O_EXCL, 0600));
  SHOW(open("missing/x", O_CREAT, 0600));
  SHOW(open("missing/", O_CREAT, 0600));
  SHOW(open("dir", O_WRONLY));
  SHOW(open("link", O_RDONLY | O_NOFOLLOW));
  SHOW(open("loop", O_RDONLY));
  SHOW(open("dangling", O_RDONLY));
  SHOW(open("dangling", O_CREAT | O_EXCL, 0600));
  SHOW(close(open("dangling", O_CREAT, 0666)));
  SHOW(stat("nowhere", &st));
  SHOW(st.st_mode);
  SHOW(openat(99, "host.txt", O_RDONLY));
  SHOW(openat(1, "host.txt", O_RDONLY));
  memset(buf, 'a', 300);
  SHOW(open(buf, O_RDONLY));
  memset(buf, '/', PAGE);
  SHOW(open(buf, O_RDONLY));
  int fd = SHOW(open("link", O_PATH | O_NOFOLLOW));
  SHOW(read(fd, buf, 1));
  SHOW(fstatat(fd, "", &st, AT_EMPTY_PATH));
  SHOW(S_ISLNK(st.st_mode) * st.st_size);
  close(fd);
}

static void reading(void) {
  int fd = SHOW(open("link", O_RDONLY));
  SHOW(read(fd, buf, 4));
  SHOW(syscall(SYS_read, fd, BAD, 4));
  SHOW(syscall(SYS_read, fd, buf, -1L));
  SHOW(write(fd, buf, 4));
  SHOW(pread(fd, buf, 100, 3));
  SHOW(pread(fd, buf, 100, 1000));
  SHOW(pread(fd, buf, 100, -1));
  SHOW(lseek(fd, 0, SEEK_CUR));
  SHOW(lseek(fd, -2, SEEK_END));
  SHOW(lseek(fd, -200, SEEK_CUR));
  SHOW(lseek(fd, 0, 9));
  SHOW(lseek(fd, 1, SEEK_HOLE));
  SHOW(lseek(fd, 500, SEEK_DATA));
  SHOW(lseek(fd, 1, SEEK_SET));
  int left;
  SHOW(ioctl(fd, FIONREAD, &left) + left);
  struct iovec v[] = {{buf, 2}, {NULL, 0}, {buf + 2, 3}, {BAD, 1}};
  SHOW(readv(fd, v, 4));
  SHOW(syscall(SYS_readv, fd, v, 2000));
  SHOW(syscall(SYS_readv, fd, BAD, 1));
  SHOW(preadv(fd, v, 3, 2));
  SHOW(syscall(SYS_fstat, fd, BAD));
  SHOW(isatty(fd));
  SHOW(ftruncate(fd, 0));
  SHOW(flock(fd, LOCK_EX));
  SHOW(close(fd));
  SHOW(close(fd));
  SHOW(read(fd, buf, 1));
  SHOW(fsync(-1));
  fd = open("big", O_RDONLY);
  unsigned sum = 0;
  for (long n; (n = read(fd, buf, 5000)) > 0;)
    while (n--) sum = sum * 31 + buf[n];
  SHOW(sum);
  close(fd);
}

static void writing(void) {
  int fd = SHOW(open("host.txt", O_RDWR));
  SHOW(pwrite(fd, "XY", 2, 3));
  dump("link");
  SHOW(pwrite(fd, "Z", 1, 20));
  dump("host.txt");
  SHOW(ftruncate(fd, 4));
  SHOW(ftruncate(fd, 8));
  SHOW(ftruncate(fd, -1));
  SHOW(fcntl(fd, F_SETFL, O_APPEND));
  SHOW(fcntl(fd, F_GETFL));
  SHOW(write(fd, "end", 3));
  SHOW(syscall(SYS_write, fd, BAD, 3));
  SHOW(lseek(fd, 0, SEEK_CUR));
  dump("host.txt");
  SHOW(unlink("host.txt"));
  SHOW(pread(fd, buf, 100, 0));
  SHOW(fstat(fd, &st) + st.st_nlink);
  SHOW(access("host.txt", F_OK));
  close(fd);

  SHOW(umask(077));
  fd = SHOW(creat("host.txt", 0666));
  SHOW(read(fd, buf, 1));
  SHOW(posix_fallocate(fd, 0, 9));
  SHOW(fstat(fd, &st) + st.st_mode + 1000000 * st.st_size);
  SHOW(access("host.txt", X_OK));
  SHOW(fchmod(fd, 0750));
  SHOW(access("host.txt", X_OK));
  SHOW(access("host.txt", 99));
  SHOW(fchown(fd, -1, getegid()));
  SHOW(futimens(fd, (struct timespec[]){{5, 0}, {7, 8}}));
  SHOW(stat("link", &st) + st.st_mtim.tv_sec + st.st_mtim.tv_nsec + st.st_atime);
  SHOW(truncate("dir", 0));
  close(fd);

  FILE *f = tmpfile();
  fputs("temporary", f);
  rewind(f);
  TEXT(fgets(buf, 99, f));
  fclose(f);
}

static void descriptors(void) {
  int fd = open("big", O_RDONLY | O_CLOEXEC), copy = SHOW(dup(fd));
  SHOW(fcntl(fd, F_GETFD));
  SHOW(fcntl(copy, F_GETFD));
  lseek(fd, 5, SEEK_SET);
  SHOW(lseek(copy, 0, SEEK_CUR));
  SHOW(fcntl(fd, F_DUPFD_CLOEXEC, 20));
  SHOW(dup2(fd, fd));
  SHOW(syscall(SYS_dup3, fd, fd, 0));
  SHOW(dup2(77, 78));
  SHOW(dup2(fd, -1));
  SHOW(dup2(1, 20));
  SHOW(fcntl(20, F_GETFD));
  SHOW(fcntl(fd, 9999));
  struct flock lock = {.l_type = F_RDLCK};
  SHOW(fcntl(fd, F_SETLK, &lock));
  SHOW(fcntl(fd, F_GETLK, &lock) + lock.l_type);
  SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){5, 4}));
  SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){5, 64}));
  SHOW(dup(fd));
  SHOW(open("never", O_CREAT, 0600));
  SHOW(access("never", F_OK));
  close(fd), close(copy);
}

static void devices(void) {
  const char *names[] = {"/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"};
  for (int i = 0; i < 4; i++) {
    int fd = open(names[i], O_RDWR | O_TRUNC);
    SHOW(read(fd, buf, 9));
    SHOW(write(fd, buf, 9));
    SHOW(fstat(fd, &st) + st.st_mode + st.st_rdev);
    close(fd);
  }
  SHOW(lseek(1, 0, SEEK_CUR));
  SHOW(pwrite(1, "x", 1, 0));
  fflush(stdout);
  SHOW(write(open("/dev/stdout", O_WRONLY), "direct\n", 7));
}

int main(void) {
  umask(022);
  opening(), reading(), writing(), descriptors(), devices();
  return 3;
}
