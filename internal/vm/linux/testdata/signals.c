#include "show.h"
#include <fenv.h>
#include <setjmp.h>
#include <ucontext.h>

static volatile int calls;
static char other_stack[1 << 16];
static sigjmp_buf escape;
static int p[2];

static void describe(int number, siginfo_t *info, void *context) {
  sigset_t mask;
  stack_t stack;
  sigprocmask(SIG_BLOCK, NULL, &mask), sigaltstack(NULL, &stack);
  printf("signal %d code %d value %d; masked %d, before %d; stack %d %d; rounding %d\n", number, info->si_code,
         info->si_code < 0 && info->si_code != SI_TKILL ? info->si_value.sival_int : 0, sigismember(&mask, number),
         sigismember(&((ucontext_t *)context)->uc_sigmask, number), stack.ss_flags,
         (size_t)((char *)&mask - other_stack) < sizeof other_stack, fegetround());
  calls++;
}

static void handle(int number, int flags) {
  sigaction(number, &(struct sigaction){.sa_sigaction = describe, .sa_flags = SA_SIGINFO | flags}, NULL);
}

static void jump(int number) { siglongjmp(escape, number); }
static void feed(int number) { write(p[1], &number, 1); }
static void soon(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, NULL); }

static void handlers(void) {
  SHOW(sigaction(SIGKILL, &(struct sigaction){.sa_handler = jump}, NULL));
  SHOW(syscall(SYS_rt_sigaction, 65, NULL, NULL, 8));
  SHOW(syscall(SYS_rt_sigaction, SIGINT, BAD, NULL, 8));
  SHOW(syscall(SYS_rt_sigprocmask, 9, &calls, NULL, 8));
  SHOW(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, NULL, 4));
  SHOW(kill(getpid(), 0)), SHOW(kill(getpid(), 99)), SHOW(raise(SIGCHLD));
  fesetround(FE_UPWARD);
  handle(SIGUSR1, 0), SHOW(kill(getpid(), SIGUSR1));
  SHOW(fegetround());
  SHOW(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
  SHOW(syscall(SYS_sigaltstack, &(stack_t){.ss_sp = other_stack, .ss_size = 9}, NULL));
  handle(SIGUSR1, SA_ONSTACK | SA_NODEFER | SA_RESETHAND), SHOW(raise(SIGUSR1));
  SHOW(signal(SIGUSR1, jump) == SIG_DFL);
  for (volatile int i = 0; i < 3; i++)
    if (!SHOW(sigsetjmp(escape, 1))) raise(SIGUSR1);
}

static void masks(void) {
  sigset_t all, none, pending;
  sigfillset(&all), sigemptyset(&none);
  handle(SIGUSR1, 0), handle(SIGRTMIN, 0);
  sigprocmask(SIG_SETMASK, &all, NULL);
  for (int i = 1; i < 3; i++) kill(getpid(), SIGUSR1), sigqueue(getpid(), SIGRTMIN, (union sigval){i});
  SHOW(sigpending(&pending) + sigismember(&pending, SIGUSR1));
  sigprocmask(SIG_SETMASK, &none, NULL);
  sigprocmask(SIG_SETMASK, &all, NULL);
  raise(SIGUSR1), SHOW(sigsuspend(&none));
  raise(SIGUSR1), SHOW(ppoll(NULL, 0, NULL, &none));
  raise(SIGTERM), SHOW(sigwaitinfo(&all, NULL));
  SHOW(sigtimedwait(&all, NULL, &(struct timespec){0, 1000}));
  soon(), SHOW(sigwaitinfo(&all, NULL));
  raise(SIGHUP), signal(SIGHUP, SIG_IGN);
  SHOW(sigpending(&pending) + sigismember(&pending, SIGHUP));
  sigprocmask(SIG_SETMASK, &none, NULL);
}

static void timers(void) {
  struct timespec left;
  char byte;
  pipe(p);
  SHOW(alarm(100)), SHOW(alarm(0));
  handle(SIGALRM, SA_RESTART);
  soon(), SHOW(pause());
  soon(), SHOW(nanosleep(&(struct timespec){60, 0}, &left));
  SHOW(left.tv_sec > 30 && left.tv_sec < 60);
  SHOW(nanosleep(&(struct timespec){0, 1000000000}, NULL));
  handle(SIGALRM, 0), soon(), SHOW(read(p[0], &byte, 1));
  signal(SIGALRM, feed), soon(), SHOW(read(p[0], &byte, 1));

  timer_t timer;
  handle(SIGUSR2, 0);
  SHOW(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGUSR2, .sigev_value = {7}}, &timer));
  calls = 0;
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 5000000}}, NULL);
  while (!calls) continue; // no system call: only preemption ends this
  SHOW(timer_delete(timer));
}

int main(void) {
  handlers(), masks(), timers();
  fflush(stdout);
  signal(SIGALRM, SIG_DFL), soon();
  return pause();
}
