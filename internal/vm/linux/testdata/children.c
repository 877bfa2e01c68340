#include "show.h"
#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>

static char buf[200000];
static volatile sig_atomic_t told;
static int global = 1;

static int status_of(pid_t child) {
  int status = -2;
  return waitpid(child, &status, 0) == child ? status : -1;
}

static void on_child(int number, siginfo_t *info, void *unused) { told = info->si_code * 100 + info->si_status; }

// The child returns through the calls that its parent made.
static pid_t fork_below(int depth) {
  char local[40] = {depth};
  pid_t child = depth ? fork_below(depth - 1) : fork();
  return child + local[0] - depth;
}

static void copies(void) {
  int *heap = malloc(sizeof *heap), *large = calloc(1, 1 << 20), *shared = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_t *turn = (sem_t *)(shared + 16);
  pid_t parent = getpid(), child;
  *heap = 2, large[9999] = 3, *shared = 4, sem_init(turn, 1, 0);
  if (!(child = fork_below(5))) {
    int sum = global + *heap + large[9999] + (getppid() == parent) + (getpid() != parent);
    sem_wait(turn);
    global = *heap = large[9999] = 0, *shared += 10, free(heap), free(large);
    exit(sum);
  }
  usleep(1000), *shared += 100, sem_post(turn);
  SHOW(status_of(child)), SHOW(global + *heap + large[9999]), SHOW(*shared), SHOW(status_of(child));
  free(heap), free(large);
}

static void pipes(void) {
  int ends[2], file = open("host.txt", O_RDONLY);
  long total = 0, n;
  pipe(ends);
  pid_t child = fork();
  if (!child) {
    read(file, buf, 2);
    for (int i = 0; i < 3; i++) write(ends[1], buf, sizeof buf);
    _exit(0);
  }
  close(ends[1]);
  while ((n = read(ends[0], buf, sizeof buf)) > 0) total += n;
  SHOW(total), SHOW(status_of(child)), SHOW(lseek(file, 0, SEEK_CUR));
  pipe(ends), close(ends[0]);
  if (!(child = fork())) _exit(write(ends[1], "a", 1));
  SHOW(status_of(child));
}

static void signals(void) {
  siginfo_t info = {0};
  pid_t child = fork();
  if (!child) for (;;) pause();
  SHOW(waitpid(-1, 0, WNOHANG)), SHOW(setpgid(child, 0)), SHOW(getpgid(child) == child), SHOW(getsid(child) == getsid(0));
  SHOW(kill(-child, SIGTERM)), SHOW(waitid(P_PID, child, &info, WEXITED | WNOWAIT)), SHOW(info.si_code * 100 + info.si_status);
  SHOW(kill(child, 0)), SHOW(status_of(child)), SHOW(kill(child, 0));
  if (!(child = fork())) for (volatile int spin = 0;; spin++) {}
  usleep(1000), kill(child, SIGKILL), SHOW(status_of(child));
  sigaction(SIGCHLD, &(struct sigaction){.sa_sigaction = on_child, .sa_flags = SA_SIGINFO | SA_RESTART}, 0);
  if (!(child = fork())) _exit(7);
  SHOW(status_of(child)), SHOW(told);
  signal(SIGCHLD, SIG_IGN);
  if (!fork()) _exit(0);
  SHOW(wait(0));
  signal(SIGCHLD, SIG_DFL);
}

static int run(char *path, char *argument) {
  pid_t child = vfork();
  if (!child) execl(path, path, argument, NULL), _exit(errno);
  return status_of(child);
}

static char *script(char *text, int mode) {
  unlink("script");
  int fd = creat("script", mode);
  write(fd, text, strlen(text)), close(fd);
  return "./script";
}

static void programs(char *self) {
  pid_t child;
  dup2(0, 20), dup3(0, 21, O_CLOEXEC), signal(SIGUSR1, SIG_IGN), signal(SIGUSR2, _exit);
  SHOW(run(self, "again")), SHOW(run("missing", 0)), SHOW(run("dir", 0));
  SHOW(run(script("#!/bin/sh -e\necho $0 $1; false; echo on\n", 0755), "x"));
  SHOW(run(script("#!/bin/sh\n", 0644), 0)), SHOW(run(script("text\n", 0755), 0)), SHOW(run(script("#!/no/such\n", 0755), 0));
  SHOW(posix_spawn(&child, "missing", 0, 0, (char *[]){"missing", 0}, environ));
  SHOW(posix_spawn(&child, self, 0, 0, (char *[]){"name", "again", 0}, (char *[]){"ONLY=1", 0})), SHOW(status_of(child));
  SHOW(system("echo one two | /usr/bin/tr a-z A-Z | (read a b; echo $b $a); exit 3"));
  FILE *stream = popen("/bin/cat host.txt", "r");
  SHOW(fread(buf, 1, sizeof buf, stream)), SHOW(pclose(stream));
}

int main(int argc, char **argv) {
  setvbuf(stdout, 0, _IONBF, 0);
  if (!strcmp(argv[1], "again")) {
    usleep(20000); // until the parent has printed
    SHOW(argc), SHOW(fcntl(20, F_GETFD)), SHOW(fcntl(21, F_GETFD)), SHOW(signal(SIGUSR1, SIG_DFL)), SHOW(signal(SIGUSR2, SIG_DFL)), SHOW(!getenv("ONLY"));
    return 5;
  }
  // Only the second half has to be repeated for each input.
  copies(), getchar(), copies(), pipes(), signals(), programs(argv[0]);
  if (!fork()) return usleep(1000), puts("the orphan goes on"), 0;
  return 9;
}
