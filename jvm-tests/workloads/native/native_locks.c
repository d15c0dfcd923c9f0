/* Waits for pthread locks that another thread holds. Each function takes and returns nanoseconds. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void *hold_both(void *nanos) {
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    sem_post(&held);
    struct timespec left = {.tv_nsec = (long)nanos};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
    pthread_rwlock_unlock(&rwlock);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

#define WAIT(name, lock, unlock)                                \
    long name(long nanos) {                                     \
        pthread_t holder;                                       \
        sem_init(&held, 0, 0);                                  \
        pthread_create(&holder, NULL, hold_both, (void *)nanos); \
        while (sem_wait(&held) != 0) {                          \
        }                                                       \
        long start = now();                                     \
        lock;                                                   \
        long waited = now() - start;                            \
        unlock;                                                 \
        pthread_join(holder, NULL);                             \
        return waited;                                          \
    }

WAIT(wait_for_mutex, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))
WAIT(wait_to_read, pthread_rwlock_rdlock(&rwlock), pthread_rwlock_unlock(&rwlock))
WAIT(wait_to_write, pthread_rwlock_wrlock(&rwlock), pthread_rwlock_unlock(&rwlock))

long lock_uncontended(long count) {
    for (long i = 0; i < count; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return count;
}
