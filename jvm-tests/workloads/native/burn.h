#include <time.h>

/* The CPU time of this thread, in nanoseconds. */
static inline long cpu_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Computes in the caller's own frame for this much CPU time, and returns how much it really took. */
__attribute__((always_inline)) static inline long burn(long nanos) {
    long start = cpu_now();
    long used;
    do {
        volatile unsigned long x = 1;
        for (int i = 0; i < 20000; i++) {
            x = x * 31 + 7;
        }
        used = cpu_now() - start;
    } while (used < nanos);
    return used;
}
