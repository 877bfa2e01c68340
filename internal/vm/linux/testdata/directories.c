#include "show.h"
#include <dirent.h>

static char buf[PAGE], start[PAGE];

static void list(const char *path) {
  struct dirent **entries;
  for (int i = 0, n = SHOW(scandir(path, &entries, NULL, alphasort)); i < n; i++)
    printf("  %s %d\n", entries[i]->d_name, entries[i]->d_type);
}

int main(void) {
  getcwd(start, sizeof start);
  list(".");
  SHOW(mkdir("dir", 0777));
  SHOW(mkdir("missing/new", 0777));
  SHOW(mkdir("new/", 0777));
  SHOW(rmdir("dir"));
  SHOW(rmdir("host.txt"));
  SHOW(rmdir("new/."));
  SHOW(unlink("dir"));
  SHOW(unlink("missing"));
  SHOW(rename("missing", "x"));
  SHOW(rename("dir", "dir/inside"));
  SHOW(rename("dir", "host.txt"));
  SHOW(rename("host.txt", "dir"));
  SHOW(rename("new", "dir"));
  SHOW(rename("big", "big"));
  SHOW(syscall(SYS_renameat2, AT_FDCWD, "big", AT_FDCWD, "host.txt", 1));
  SHOW(rename("big", "host.txt"));
  SHOW(rename("dir", "new/moved"));
  SHOW(link("host.txt", "new/hard"));
  SHOW(link("new", "again"));
  SHOW(symlink("moved/../hard", "new/soft"));
  SHOW(symlink("x", "link"));
  SHOW(readlink("new/soft", buf, 5));
  SHOW(readlink("new", buf, 5));
  SHOW(syscall(SYS_readlink, "link", BAD, 5));
  TEXT(realpath("new/soft", buf) + strlen(start));
  struct stat st;
  SHOW(stat("new/soft", &st) + st.st_nlink + st.st_size);
  list("."), list("new"), list("new/moved"), list("link");

  int fd = open("new", O_RDONLY);
  SHOW(read(fd, buf, 1));
  SHOW(syscall(SYS_getdents64, fd, buf, 8));
  SHOW(syscall(SYS_getdents64, fd, buf, sizeof buf));
  SHOW(syscall(SYS_getdents64, fd, buf, sizeof buf));
  SHOW(syscall(SYS_getdents64, 1, buf, sizeof buf));
  SHOW(unlinkat(fd, "moved/inner.txt", 0));
  SHOW(chdir("host.txt"));
  SHOW(chdir("new/moved"));
  TEXT(getcwd(buf, sizeof buf) + strlen(start));
  SHOW(syscall(SYS_getcwd, buf, 2));
  SHOW(unlinkat(fd, "moved", AT_REMOVEDIR));
  SHOW(syscall(SYS_getcwd, buf, sizeof buf));
  SHOW(creat("orphan", 0600));
  SHOW(fchdir(fd));
  list(".");

  memset(buf, 0, sizeof buf);
  readlink("/proc/self/exe", buf, sizeof buf);
  TEXT(buf);
  memset(buf, 0, sizeof buf);
  readlink("/dev/fd/3", buf, sizeof buf);
  TEXT(buf + strlen(start));
  SHOW(access("/proc/self/fd/3/hard", F_OK));
  SHOW(access("/proc/self/fd/999", F_OK));
}
