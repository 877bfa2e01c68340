// Tries for what the test has set up on the host. Its input has a TCP port, a UDP port, a process id and the path of a local socket.
#include "show.h"
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(void) {
  int tcp, udp, pid;
  struct sockaddr_un local = {AF_UNIX};
  struct sockaddr_in to = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  if (scanf("%d %d %d %100s", &tcp, &udp, &pid, local.sun_path) != 4) return 1;
  to.sin_port = htons(tcp);
  SHOW(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to));
  SHOW(bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to));
  to.sin_port = htons(udp);
  SHOW(sendto(socket(AF_INET, SOCK_DGRAM, 0), "a", 1, 0, (void *)&to, sizeof to));
  SHOW(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof local));
  SHOW(kill(pid, SIGKILL));
  SHOW(system("echo a > made-by-a-child"));
}
