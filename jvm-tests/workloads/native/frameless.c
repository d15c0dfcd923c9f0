/* Call chains that only unwind tables can follow, once they are built without frame pointers. */
#include "burn.h"
#include <pthread.h>

#define WHOLE __attribute__((noipa))

/* Leaves no frame pointer of a caller in the register. */
WHOLE static long leaf(long x) {
    for (int i = 0; i < 200; i++) {
#ifdef __aarch64__
        /* The compiler does not save this register for an `asm` statement that overwrites it. */
        __asm__ volatile("str x29, [sp, #-16]!; .cfi_adjust_cfa_offset 16; .cfi_rel_offset x29, 0\n"
                         "mov x29, %0; cbz x29, 1f; 1: cbz x29, 2f\n"
                         "2: ldr x29, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x29"
                         :
                         : "r"(x));
#else
        __asm__ volatile("mov %0, %%rbp" : : "r"(x) : "rbp");
#endif
        x = x * 31 + 7;
    }
    return x;
}

WHOLE static long large_frame(long x) {
    volatile long room[1000];
    room[x & 511] = x;
    return leaf(x) + room[x & 511];
}

/* Its frame is found through the frame pointer, which `leaf` has saved and overwritten. */
WHOLE static long variable_frame(long x) {
    volatile long room[(x & 15) + 1];
    room[0] = x;
    return large_frame(x) + room[0];
}

WHOLE long chain(long nanos) {
    long start = cpu_now();
    while (cpu_now() - start < nanos) {
        for (int i = 0; i < 2000; i++) {
            variable_frame(i);
        }
    }
    return cpu_now() - start;
}

WHOLE static void *thread_main(void *nanos) { return (void *)chain((long)nanos); }

/* Runs `chain` on a thread that the JVM knows nothing of. */
long chain_in_thread(long nanos) {
    pthread_t thread;
    void *used = NULL;
    if (pthread_create(&thread, NULL, thread_main, (void *)nanos) == 0) {
        pthread_join(thread, &used);
    }
    return (long)used;
}

/* The vDSO answers for the coarse clock whatever the machine's clock source is. */
WHOLE static void read_clocks(void) {
    struct timespec now;
    for (int i = 0; i < 5000; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

long clock_loop(long nanos) {
    long start = cpu_now();
    while (cpu_now() - start < nanos) {
        read_clocks();
    }
    return cpu_now() - start;
}
