/* Computes with the processor in states that compiled code does not expect. */
#include <signal.h>
#include <string.h>

#include "burn.h"

#ifdef __aarch64__

/* Returns the CPU time used, and aborts if these bits of the floating-point control register were lost meanwhile. */
static long burn_with_flags(long nanos, long flags) {
    unsigned before = __builtin_aarch64_get_fpcr();
    __builtin_aarch64_set_fpcr(before | flags);
    long used = burn(nanos);
    if ((__builtin_aarch64_get_fpcr() & flags) != flags) {
        __builtin_abort();
    }
    __builtin_aarch64_set_fpcr(before);
    return used;
}

long flush_to_zero(long nanos) {
    return burn_with_flags(nanos, 1L << 24);
}

long round_to_zero(long nanos) {
    return burn_with_flags(nanos, 3L << 22);
}

__attribute__((always_inline)) static inline void set_thread_pointer(long address) {
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(address) : "memory");
}

#else

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <xmmintrin.h>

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

/* Computes while every floating-point exception traps. */
long unmask_float_exceptions(long nanos) {
    unsigned before = _mm_getcsr();
    _mm_setcsr(before & ~(_MM_MASK_MASK | _MM_EXCEPT_MASK));
    long used = burn_with_flags(nanos, 0);
    _mm_setcsr(before);
    return used;
}

__attribute__((always_inline)) static inline void set_thread_pointer(long address) {
    long number = SYS_arch_prctl;
    __asm__ volatile("syscall" : "+a"(number) : "D"(ARCH_SET_FS), "S"(address) : "rcx", "r11", "memory");
}

#endif

/* Computes without the C library's thread pointer, as emulators and some language runtimes do. */
long drop_thread_pointer(long nanos) {
    long start = cpu_now(), own = (long)__builtin_thread_pointer();
    while (cpu_now() - start < nanos) {
        set_thread_pointer(0);
        for (volatile long round = 0; round < 2000000; round++) {
        }
        set_thread_pointer(own);
    }
    return cpu_now() - start;
}

static char arena[1 << 18];
static volatile long signal_frame_size;

static void measure_signal_frame(int number) {
    (void)number;
    signal_frame_size = arena + sizeof arena - (char *)__builtin_frame_address(0);
}

/* Gives the thread an alternate signal stack with this many bytes beyond the kernel's own frame. */
long use_signal_stack(long room) {
    stack_t stack = {.ss_sp = arena, .ss_size = sizeof arena};
    struct sigaction action = {.sa_handler = measure_signal_frame, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaltstack(&stack, NULL);
    sigaction(SIGURG, &action, NULL);
    raise(SIGURG);

    stack_t none = {.ss_flags = SS_DISABLE};
    sigaltstack(&none, NULL);
    memset(arena, 1, sizeof arena);
    stack.ss_size = signal_frame_size + room;
    stack.ss_sp = arena + sizeof arena - stack.ss_size;
    return sigaltstack(&stack, NULL);
}

/* How many bytes below that stack have been overwritten. */
long bytes_overwritten(long room) {
    long count = 0;
    for (long i = 0; i < (long)sizeof arena - signal_frame_size - room; i++) {
        count += arena[i] != 1;
    }
    return count;
}
