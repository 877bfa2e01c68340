// Takes its text in the way that its first argument names. The bug is behind a checksum, so only the solver finds it soon.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char text[64];

__attribute__((noinline)) void handle(const char *request) {
  unsigned key;
  if (strlen(request) < 8) return;
  memcpy(&key, request + 2, sizeof key);
  volatile char *volatile slots = malloc(4);
  slots[key * 77 + 5 == 0x6b636f6cu * 77 + 5 && request[0] == 'K' ? 4 : 0] = 1;
  free((char *)slots);
}

static void read_from(FILE *file) {
  if (file) fread(text, 1, sizeof text - 1, file), handle(text);
}

// A client must say hello first.
static void *converse(void *socket) {
  int fd = (long)socket, greeted = 0;
  write(fd, "ready\n", 6);
  for (long n; (n = read(fd, text, sizeof text - 1)) > 0; write(fd, "ok\n", 3)) {
    if (text[n] = 0, greeted) handle(text);
    greeted |= !strcmp(text, "hello\n");
  }
  close(fd);
  return NULL;
}

static int bound(int kind) {
  struct sockaddr_in6 any = {AF_INET6, htons(7000)};
  int fd = socket(AF_INET6, kind, 0);
  bind(fd, (void *)&any, sizeof any), listen(fd, 1);
  return fd;
}

static void serve(const char *how) {
  int listener = bound(SOCK_STREAM), datagrams = bound(SOCK_DGRAM), epoll = epoll_create1(0);
  struct epoll_event event;
  epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){EPOLLIN, {.fd = listener}});
  epoll_ctl(epoll, EPOLL_CTL_ADD, datagrams, &(struct epoll_event){EPOLLIN, {.fd = datagrams}});
  if (!strcmp(how, "daemon") && daemon(1, 1)) return;
  for (pthread_t thread;;) {
    if (epoll_wait(epoll, &event, 1, 100) < 1) continue;
    if (event.data.fd == datagrams) {
      text[recv(datagrams, text, sizeof text - 1, 0)] = 0, handle(text);
      continue;
    }
    long client = accept(listener, NULL, NULL);
    if (!strcmp(how, "threads")) pthread_create(&thread, NULL, converse, (void *)client);
    else if (fork()) close(client);
    else converse((void *)client), exit(0);
  }
}

int main(int argc, char **argv) {
  const char *how = argv[1];
  char line[600];
  if (!strcmp(how, "argument")) handle(argv[2] + strlen("--text="));
  if (!strcmp(how, "variable")) handle(getenv("REQUEST") ?: "");
  if (!strcmp(how, "stdin")) read_from(stdin);
  if (!strcmp(how, "extension") && strstr(argv[2], ".req")) read_from(fopen(argv[2], "r"));
  if (!strcmp(how, "file")) read_from(fopen("request.conf", "r"));
  if (!strcmp(how, "folder")) {
    DIR *folder = opendir("conf.d");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
      if (entry->d_type == DT_REG) snprintf(line, sizeof line, "conf.d/%s", entry->d_name), read_from(fopen(line, "r"));
  }
  if (!strcmp(how, "fork")) {
    read(0, text, sizeof text - 1);
    if (!fork()) handle(text), _exit(0);
    wait(NULL);
  }
#ifndef NATIVE // the build that runs on the host can neither start a command nor open a socket
  if (!strcmp(how, "popen")) snprintf(line, sizeof line, "cat '%s'", argv[2]), read_from(popen(line, "r"));
  if (!strcmp(how, "server")) serve(argv[2]);
  if (!strcmp(how, "client")) {
    long fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (!connect(fd, (void *)&(struct sockaddr_un){AF_UNIX, "service"}, sizeof(struct sockaddr_un))) converse((void *)fd);
  }
  if (!strcmp(how, "bomb") && getchar()) for (;;) fork();
#endif
}
