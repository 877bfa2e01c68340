// Prints all the kernel state that it can see, and then changes it. Every run must print the same.
#include "show.h"
#include <sys/auxv.h>
#include <sys/random.h>

static void *sleeper(void *unused) { return sleep(1000), unused; }
static void ignore(int number) { (void)number; }

int main(void) {
  char text[16] = "", byte;
  int p[2], early = open("early", O_RDWR | O_CREAT, 0600);
  pthread_t thread;
  write(early, "before", 6), pipe(p), write(p[1], "ab", 2);
  char *shared = mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, early, 0);
  pthread_create(&thread, NULL, sleeper, NULL), sched_yield();
  read(0, &byte, 1); // the snapshot

  long random;
  struct timespec now;
  struct stat st;
  sigset_t set;
  SHOW((getrandom(&random, sizeof random, 0), random + *(long *)getauxval(AT_RANDOM)));
  SHOW((clock_gettime(CLOCK_REALTIME, &now), now.tv_nsec));
  SHOW(sbrk(PAGE)), SHOW(mmap(0, PAGE, PROT_READ, MAP_PRIVATE, early, 0));
  SHOW(pread(early, text, 15, 0)), TEXT(text), shared[0]++, write(early, "after", 5);
  SHOW(read(p[0], text, 1) + text[0]), write(p[1], "c", 1), SHOW(close(p[1]));
  SHOW(open("late", O_CREAT | O_EXCL, 0600)), SHOW((stat("late", &st), st.st_ino));
  SHOW(write(open("host.txt", O_WRONLY | O_APPEND), "x", 1) + (stat("host.txt", &st), st.st_size + st.st_mode));
  SHOW(chmod("host.txt", 0)), SHOW(unlink("big")), SHOW(rename("dir", "moved")), SHOW(chdir("moved")), SHOW(umask(0));
  SHOW(signal(SIGUSR1, ignore)), SHOW(alarm(9));
  sigpending(&set), SHOW(sigismember(&set, SIGUSR2));
  sigfillset(&set), sigprocmask(SIG_BLOCK, &set, &set), SHOW(sigismember(&set, SIGUSR2)), raise(SIGUSR2);
  SHOW(pthread_cancel(thread) + pthread_join(thread, NULL));
  SHOW(pthread_create(&thread, NULL, sleeper, NULL));
}
