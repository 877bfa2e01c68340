#include "show.h"
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>

static int p[2];
static char buf[200000];

static int events(int fd) {
  struct pollfd one = {fd, POLLIN | POLLOUT};
  poll(&one, 1, 0);
  return one.revents;
}

static void *produce(void *unused) {
  for (int i = 0; i < 3; i++) write(p[1], buf, sizeof buf);
  close(p[1]);
  return unused;
}

static long next_event(int epoll) {
  struct epoll_event event = {0};
  return epoll_wait(epoll, &event, 1, 1) ? event.data.u64 * 1000 + event.events : 0;
}

static void event_loop(void) {
  int epoll = epoll_create1(0), modes[] = {0, EPOLLET, EPOLLONESHOT};
  struct epoll_event event = {EPOLLIN, {.u64 = 9}};
  SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, p));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, open("big", O_RDONLY), &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, epoll, &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_MOD, p[0], &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, p[0], &event));
  SHOW(epoll_ctl(epoll, EPOLL_CTL_ADD, p[0], &event));
  SHOW(next_event(epoll));
  SHOW(recv(p[0], buf, 1, MSG_DONTWAIT));
  for (int i = 0; i < 3; i++) {
    event.events = EPOLLIN | modes[i];
    epoll_ctl(epoll, EPOLL_CTL_MOD, p[0], &event);
    SHOW(send(p[1], "ab", 2, 0));
    SHOW(events(epoll)), SHOW(next_event(epoll)), SHOW(next_event(epoll));
  }
  SHOW(read(p[0], buf, 9));
  SHOW(write(p[0], "c", 1) + recv(p[1], buf, 9, 0));
  close(p[1]);
  SHOW(events(p[0]));
  SHOW(send(p[0], "d", 1, MSG_NOSIGNAL));
  SHOW(send(1, "d", 1, 0));
  close(p[0]);
  SHOW(next_event(epoll));
}

int main(void) {
  event_loop();
  signal(SIGPIPE, SIG_IGN);
  SHOW(syscall(SYS_pipe2, BAD, 0));
  SHOW(syscall(SYS_pipe2, p, 1));
  SHOW(pipe2(p, O_NONBLOCK) + p[0]);
  SHOW(read(p[0], buf, 1));
  SHOW(read(p[1], buf, 1));
  SHOW(lseek(p[0], 0, SEEK_SET));
  SHOW(events(p[0])), SHOW(events(p[1])), SHOW(events(99)), SHOW(events(-1));
  SHOW(write(p[1], buf, sizeof buf));
  SHOW(write(p[1], buf, 1));
  SHOW(events(p[0])), SHOW(events(p[1]));
  SHOW(read(p[0], buf, sizeof buf));
  SHOW(write(p[1], "abc", 3));
  close(p[1]);
  SHOW(events(p[0]));
  SHOW(read(p[0], buf, 9));
  SHOW(read(p[0], buf, 9));
  pipe(p);

  fd_set in, out;
  FD_ZERO(&in);
  FD_ZERO(&out);
  FD_SET(p[0], &in);
  FD_SET(p[1], &out);
  SHOW(select(64, &in, &out, NULL, NULL));
  SHOW(FD_ISSET(p[0], &in) + 2 * FD_ISSET(p[1], &out));
  FD_SET(p[0], &in);
  struct timeval wait = {0, 2000};
  SHOW(syscall(SYS_select, 64, &in, NULL, NULL, &wait));
  SHOW(wait.tv_usec + FD_ISSET(p[0], &in));
  FD_SET(50, &in);
  SHOW(select(64, &in, NULL, NULL, NULL));
  SHOW(select(-1, NULL, NULL, NULL, NULL));
  SHOW(syscall(SYS_poll, BAD, 1, 0));
  SHOW(ppoll(NULL, 0, &(struct timespec){0, -1}, NULL));
  close(p[0]);
  SHOW(events(p[1]));
  SHOW(write(p[1], "x", 1));

  pipe(p);
  pthread_t producer;
  pthread_create(&producer, NULL, produce, NULL);
  SHOW(poll(&(struct pollfd){p[0], POLLIN}, 1, -1));
  static char piece[7000];
  long total = 0;
  for (long n; (n = read(p[0], piece, sizeof piece)) > 0;) total += n;
  SHOW(total);

  uint64_t count = 4;
  for (int flags = 0; flags <= EFD_SEMAPHORE; flags++) {
    int fd = eventfd(0, EFD_NONBLOCK | flags);
    SHOW(read(fd, &count, 8));
    SHOW(write(fd, &count, 4));
    SHOW(write(fd, &(uint64_t){-1}, 8));
    SHOW(write(fd, &count, 8) + write(fd, &count, 8));
    SHOW(events(fd));
    SHOW(read(fd, &count, 8) + 100 * count);
    SHOW(events(fd));
  }

  fflush(stdout);
  signal(SIGPIPE, SIG_DFL);
  pipe(p), close(p[0]);
  return write(p[1], "x", 1);
}
