#include "show.h"
#include <semaphore.h>

enum { WORKERS = 4, ROUNDS = 300 };

static pthread_mutex_t lock;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t posted;
static long turn;
static __thread long mine = 5;
static volatile int flag;

static void *take_turns(void *id) {
  pthread_barrier_wait(&barrier);
  for (int i = 0; i < ROUNDS; i++) {
    pthread_mutex_lock(&lock);
    while (turn % WORKERS != (long)id) pthread_cond_wait(&changed, &lock);
    mine += turn++;
    pthread_cond_broadcast(&changed);
    sched_yield();
    pthread_mutex_unlock(&lock);
  }
  return (void *)mine;
}

static void run_workers(int protocol) {
  pthread_mutexattr_t attr;
  pthread_mutexattr_init(&attr), pthread_mutexattr_setprotocol(&attr, protocol);
  pthread_mutex_init(&lock, &attr);
  pthread_barrier_init(&barrier, NULL, WORKERS);
  pthread_t workers[WORKERS];
  for (long i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, take_turns, (void *)i);
  for (long i = 0, result; i < WORKERS; i++) SHOW((pthread_join(workers[i], (void **)&result), result));
}

static void note(int number) { flag = mine + number; }
static void *spin(void *unused) {
  mine = 1000;
  sem_post(&posted);
  while (!flag) continue;
  return unused;
}

static void cleanup(void *text) { TEXT((char *)text); }
static void *sleep_long(void *unused) {
  pthread_cleanup_push(cleanup, "cancelled");
  sem_post(&posted);
  for (;;) sleep(1000);
  pthread_cleanup_pop(0);
  return unused;
}

static void *outlive(void *main_thread) {
  SHOW(pthread_join((pthread_t)main_thread, NULL));
  SHOW(syscall(SYS_gettid) != getpid());
  exit(7);
}

int main(void) {
  run_workers(PTHREAD_PRIO_NONE), run_workers(PTHREAD_PRIO_INHERIT);

  int word = 1;
  SHOW(syscall(SYS_futex, &word, 0, 2, NULL));
  SHOW(syscall(SYS_futex, BAD, 0, 2, NULL));
  SHOW(syscall(SYS_futex, (char *)&word + 1, 0, 2, NULL));
  SHOW(syscall(SYS_futex, &word, 0, 1, &(struct timespec){0, 1000}));
  SHOW(syscall(SYS_futex, &word, 1, 1));

  struct timespec until, now;
  clock_gettime(CLOCK_REALTIME, &until);
  if ((until.tv_nsec += 20000000) >= 1000000000) until.tv_sec++, until.tv_nsec -= 1000000000;
  sem_init(&posted, 0, 0);
  SHOW(sem_timedwait(&posted, &until));
  clock_gettime(CLOCK_REALTIME, &now);
  SHOW((now.tv_sec - until.tv_sec) * 1000000000 + now.tv_nsec >= until.tv_nsec);

  pthread_t other;
  signal(SIGUSR1, note);
  pthread_create(&other, NULL, spin, NULL);
  sem_wait(&posted), pthread_kill(other, SIGUSR1), pthread_join(other, NULL);
  SHOW(flag);

  void *result;
  pthread_create(&other, NULL, sleep_long, NULL);
  sem_wait(&posted), usleep(1000), pthread_cancel(other), pthread_join(other, &result);
  SHOW(result == PTHREAD_CANCELED);

  pthread_create(&other, NULL, outlive, (void *)pthread_self());
  pthread_exit(NULL);
}
