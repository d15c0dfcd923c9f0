/* Computes with the processor in states that compiled code does not expect. */
#include "burn.h"

#define DIRECTION (1L << 10)
#define ALIGNMENT_CHECK (1L << 18)

/* Returns the CPU time used, and aborts if `flags` were lost meanwhile. */
static long burn_with_flags(long nanos, long flags) {
    long start = cpu_now();
    while (cpu_now() - start < nanos) {
        long rounds = 2000000, after;
        /* This function makes calls, so it keeps nothing below the stack pointer. */
        __asm__ volatile("pushfq; or %[flags], (%%rsp); popfq\n"
                         "1: dec %[rounds]; jnz 1b\n"
                         "pushfq; mov (%%rsp), %[after]; xor %[flags], (%%rsp); popfq"
                         : [rounds] "+r"(rounds), [after] "=&r"(after)
                         : [flags] "r"(flags)
                         : "cc", "memory");
        if ((after & flags) != flags) {
            __builtin_abort();
        }
    }
    return cpu_now() - start;
}

long check_alignment(long nanos) {
    return burn_with_flags(nanos, ALIGNMENT_CHECK);
}

long run_backwards(long nanos) {
    return burn_with_flags(nanos, DIRECTION);
}
