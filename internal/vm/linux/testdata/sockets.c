// Talks only to itself, on the loopback interface and on local sockets.
#include "show.h"
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/un.h>

typedef union {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
  struct sockaddr_un local;
} address;

static char buf[70000];

// The real kernel may take a moment to pass a packet on.
static int events(int fd) {
  struct pollfd one = {fd, POLLIN | POLLOUT | POLLRDHUP};
  usleep(2000), poll(&one, 1, 0);
  return one.revents;
}

static int option(int fd, int level, int name) {
  int value = -2;
  return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) ? -1 : value;
}

static socklen_t bind_anywhere(int fd, int family, address *a, const char *path) {
  socklen_t size = family == AF_INET ? sizeof a->v4 : family == AF_INET6 ? sizeof a->v6 : sizeof a->local;
  memset(a, 0, sizeof *a), a->any.sa_family = family;
  if (family == AF_INET) a->v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (family == AF_INET6) a->v6.sin6_addr = in6addr_loopback;
  if (family == AF_UNIX) strcpy(a->local.sun_path, path), unlink(path);
  SHOW(bind(fd, &a->any, size));
  size = sizeof *a;
  SHOW(getsockname(fd, &a->any, &size) + size);
  return size;
}

static void stream(int family) {
  address a, from;
  int listener = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0), client = socket(family, SOCK_STREAM, 0), other = socket(family, SOCK_STREAM, 0), n;
  SHOW(events(client));
  SHOW(accept(listener, 0, 0));
  SHOW(getpeername(client, &from.any, &(socklen_t){sizeof from}));
  socklen_t size = bind_anywhere(listener, family, &a, "stream"), from_size = sizeof from;
  SHOW(connect(other, &a.any, size));
  SHOW(listen(listener, 4) + option(listener, SOL_SOCKET, SO_ACCEPTCONN));
  SHOW(bind(other, &a.any, size));
  SHOW(accept(listener, 0, 0)), SHOW(events(listener));
  SHOW(connect(client, &a.any, size));
  SHOW(connect(client, &a.any, size));
  SHOW(events(listener));
  int server = accept4(listener, &from.any, &from_size, SOCK_CLOEXEC);
  SHOW(from_size), SHOW(from.any.sa_family), SHOW(fcntl(server, F_GETFD)), SHOW(fcntl(server, F_GETFL));
  SHOW(option(server, SOL_SOCKET, SO_TYPE)), SHOW(option(server, SOL_SOCKET, SO_DOMAIN)), SHOW(option(server, SOL_SOCKET, SO_ERROR));
  SHOW(setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  SHOW(option(server, IPPROTO_TCP, TCP_NODELAY));
  SHOW(recv(server, buf, 9, MSG_DONTWAIT));
  SHOW(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval)));
  SHOW(read(server, buf, 9));
  SHOW(send(client, "abc", 3, 0) + write(client, "defg", 4));
  SHOW(events(server)), SHOW(ioctl(server, FIONREAD, &n) + n);
  SHOW(recv(server, buf, 2, MSG_PEEK)), SHOW(recv(server, buf, 5, MSG_WAITALL)), SHOW(read(server, buf + 5, 9)), SHOW(memcmp(buf, "abcdefg", 7));
  SHOW(read(server, BAD, 0)), SHOW(lseek(server, 0, SEEK_SET));
  int file = open("host.txt", O_RDONLY);
  off_t offset = 1;
  SHOW(sendfile(server, file, &offset, 3) + offset), SHOW(read(client, buf, 9));
  SHOW(shutdown(client, SHUT_WR)), SHOW(events(server)), SHOW(read(server, buf, 9));
  SHOW(send(client, "x", 1, MSG_NOSIGNAL));
  SHOW(write(server, "yz", 2)), SHOW(read(client, buf, 9));
  close(server);
  SHOW(events(client)), SHOW(read(client, buf, 9));
  close(client), close(listener), close(other), close(file);
  client = socket(family, SOCK_STREAM, 0);
  SHOW(connect(client, &a.any, size));
  SHOW(connect(client, &a.any, 1));
  close(client);
}

static void datagrams(int family) {
  address a, b, from;
  int server = socket(family, SOCK_DGRAM, 0), client = socket(family, SOCK_DGRAM, 0), n;
  socklen_t size = bind_anywhere(server, family, &a, "server"), from_size = sizeof from;
  bind_anywhere(client, family, &b, "client");
  SHOW(listen(server, 1)), SHOW(send(client, "a", 1, 0)), SHOW(events(server));
  SHOW(sendto(client, "first", 5, 0, &a.any, size)), SHOW(sendto(client, "", 0, 0, &a.any, size)), SHOW(sendto(client, "third", 5, 0, &a.any, size));
  SHOW(events(server)), SHOW(ioctl(server, FIONREAD, &n) + n);
  SHOW(recv(server, buf, 2, MSG_PEEK | MSG_TRUNC));
  SHOW(recvfrom(server, buf, 2, 0, &from.any, &from_size)), SHOW(from_size), SHOW(memcmp(&from, &b, from_size));
  SHOW(read(server, buf, 9));
  struct msghdr header = {.msg_iov = &(struct iovec){buf, 3}, .msg_iovlen = 1};
  SHOW(recvmsg(server, &header, 0)), SHOW(header.msg_flags);
  SHOW(connect(server, &from.any, from_size)), SHOW(write(server, "back", 4)), SHOW(read(client, buf, 9));
  struct mmsghdr many[3] = {{header}, {header}, {header}};
  SHOW(sendmmsg(server, many, 2, 0)), events(client), SHOW(recvmmsg(client, many, 3, MSG_WAITFORONE, 0)), SHOW(many[1].msg_len);
  if (family == AF_INET) {
    union { struct cmsghdr header; char room[64]; } control;
    SHOW(sendto(client, buf, 65508, 0, &a.any, size));
    SHOW(setsockopt(server, IPPROTO_IP, IP_PKTINFO, &(int){1}, sizeof(int)));
    sendto(client, "i", 1, 0, &a.any, size);
    header.msg_control = &control, header.msg_controllen = sizeof control;
    SHOW(recvmsg(server, &header, 0)), SHOW(header.msg_controllen), SHOW(control.header.cmsg_type);
    TEXT(inet_ntoa(((struct in_pktinfo *)CMSG_DATA(&control.header))->ipi_addr));
  }
  close(server), close(client);
}

static void rights(void) {
  int pair[2], ends[2], passed;
  union { struct cmsghdr header; char room[CMSG_SPACE(sizeof(int))]; } control = {0};
  struct msghdr header = {.msg_iov = &(struct iovec){buf, 1}, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  SHOW(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair)), pipe(ends);
  control.header.cmsg_len = CMSG_LEN(sizeof(int)), control.header.cmsg_level = SOL_SOCKET, control.header.cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(&control.header), &ends[1], sizeof(int));
  SHOW(sendmsg(pair[0], &header, 0)), close(ends[1]), SHOW(events(ends[0]));
  SHOW(recvmsg(pair[1], &header, MSG_CMSG_CLOEXEC)), memcpy(&passed, CMSG_DATA(&control.header), sizeof passed);
  SHOW(fcntl(passed, F_GETFD)), SHOW(write(passed, "abc", 3)), SHOW(read(ends[0], buf, 9));
  close(passed), SHOW(events(ends[0]));
  write(pair[0], "one", 3), write(pair[0], "two", 3), SHOW(read(pair[1], buf, 9));
}

static void interfaces(void) {
  struct ifaddrs *all;
  SHOW(getifaddrs(&all));
  for (struct ifaddrs *each = all; each; each = each->ifa_next)
    if (!strcmp(each->ifa_name, "lo") && each->ifa_addr && each->ifa_addr->sa_family == AF_INET)
      TEXT(inet_ntoa(((struct sockaddr_in *)each->ifa_netmask)->sin_addr)), SHOW(each->ifa_flags & (IFF_UP | IFF_LOOPBACK));
  SHOW(if_nametoindex("lo")), TEXT(if_indextoname(1, buf)), SHOW(if_nametoindex("none"));
}

// getaddrinfo asks one socket for the source address of each destination in turn.
static void sources(void) {
  int fd = socket(AF_INET6, SOCK_DGRAM, 0);
  address to[] = {{.v6 = {AF_INET6, htons(9), 0, IN6ADDR_LOOPBACK_INIT}}, {.v4 = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}}}}, own;
  for (int i = 0; i < 2; i++) {
    SHOW(connect(fd, &to[i].any, sizeof to[i].v6)), SHOW(getsockname(fd, &own.any, &(socklen_t){sizeof own}));
    TEXT(inet_ntop(AF_INET6, &own.v6.sin6_addr, buf, 99));
    SHOW(connect(fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr)));
  }
}

// The input "6" asks for IPv6, which not every host has.
int main(void) {
  if (getchar() == '6') return stream(AF_INET6), datagrams(AF_INET6), sources(), 0;
  SHOW(socket(AF_INET, SOCK_STREAM, IPPROTO_UDP)), SHOW(socket(200, SOCK_STREAM, 0)), SHOW(listen(1, 1)), SHOW(socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0}));
  stream(AF_INET), stream(AF_UNIX), datagrams(AF_INET), datagrams(AF_UNIX), rights(), interfaces();
}
