// Ends in the way that the first byte of its input chooses.
#include "show.h"
#include <netinet/in.h>
#include <pwd.h>
#include <sys/socket.h>

static void hide(int number) { _exit(number); }
#define reach_out() connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&(struct sockaddr_in){AF_INET, 1}, sizeof(struct sockaddr_in))
int main(void) {
  pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  switch (getchar()) {
  case 'a': signal(SIGABRT, hide), abort();
  case 'd': return pthread_mutex_lock(&lock), pthread_mutex_lock(&lock);
  case 'f': return syscall(SYS_clone, CLONE_NEWNET | SIGCHLD, 0);
  case 'm': return mmap(0, 1L << 36, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
  case 'w': return ftruncate(creat("huge", 0600), 1L << 32);
  case 's': return reach_out() < 0 ? (abort(), 1) : 0;
  case 'n': return *(reach_out() < 0 ? (volatile char *)0 : "");
  case 'h': return signal(SIGSEGV, hide), *(volatile char *)0;
  case 'p': return mprotect(aligned_alloc(PAGE, PAGE), PAGE, PROT_READ);
  case 'u': return getpwnam("root")->pw_uid;
  }
}
