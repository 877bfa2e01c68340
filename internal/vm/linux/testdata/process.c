#include "show.h"
#include <sched.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>

static char text[PAGE];

static char *slurp(const char *path) {
  text[read(open(path, O_RDONLY), text, sizeof text - 1)] = 0;
  return text;
}

int main(void) {
  SHOW(prctl(PR_GET_NAME, text)), TEXT(text);
  SHOW(prctl(PR_SET_NAME, "a name that is too long"));
  SHOW(prctl(PR_SET_NAME, BAD));
  SHOW(prctl(-1));
  TEXT(slurp("/proc/self/comm"));
  SHOW(atoi(strstr(slurp("/proc/self/status"), "\nPid:") + 5) == getpid());
  TEXT(strtok(strstr(text, "Threads:"), "\n"));
  int spaces = 0;
  for (char *c = strchr(slurp("/proc/self/stat"), ')'); *c; c++) spaces += *c == ' ';
  SHOW(spaces);

  SHOW(geteuid()), SHOW(getegid()), SHOW(getgroups(0, NULL)), SHOW(setuid(getuid()));
  SHOW(wait(NULL));
  SHOW(getrandom(text, 300, 0)), SHOW(getrandom(text, 1, 0x100)), SHOW(syscall(SYS_getrandom, BAD, 1, 0));
  struct utsname name;
  SHOW(uname(&name)), TEXT(name.machine);
  SHOW(syscall(SYS_uname, BAD));
  SHOW(syscall(SYS_getrlimit, 99, text));
  SHOW(syscall(SYS_getrusage, 99, text));
  SHOW(syscall(SYS_sched_getaffinity, 0, 3, text));
  SHOW(syscall(SYS_clock_gettime, 99, text));
  SHOW(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, BAD));
  SHOW(sysconf(_SC_NPROCESSORS_ONLN) > 0 && sysconf(_SC_PHYS_PAGES) > 0);

  timer_t timer;
  struct itimerspec setting = {{2, 0}, {time(NULL) + 1000, 0}};
  SHOW(timer_create(CLOCK_REALTIME, NULL, &timer));
  SHOW(timer_settime(timer, TIMER_ABSTIME, &setting, NULL));
  SHOW(timer_gettime(timer, &setting) + setting.it_interval.tv_sec + setting.it_value.tv_sec / 100 * 100);
  SHOW(syscall(SYS_timer_delete, 77));
}
