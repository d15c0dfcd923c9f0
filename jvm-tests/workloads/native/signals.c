/* What native libraries do with signals. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static int (*ask_jvm)(int, siginfo_t *, void *, int);

static void report_crash(int number, siginfo_t *info, void *context) {
    if (!ask_jvm(number, info, context, 0)) {
        _exit(99);
    }
}

/* Installs a crash reporter, which takes every fault that the JVM does not recognise for a crash. */
long install_crash_reporter(void) {
    ask_jvm = dlsym(RTLD_DEFAULT, "JVM_handle_linux_signal");
    struct sigaction action = {.sa_sigaction = report_crash, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sigaction(SIGSEGV, &action, NULL) | sigaction(SIGBUS, &action, NULL);
}

/* Has no unwind table, and keeps an unmapped address where a stack walker looks for its return address. */
__asm__(".text\n"
        ".type mislead, @function\n"
#ifdef __aarch64__
        "mislead: mov x9, x30; mov x30, #0x123400000000\n"
        "1: subs x0, x0, #1; b.ne 1b\n"
        /* The walker looks ahead only so far for the return. */
        ".rept 40; nop; .endr; ret x9\n"
#else
        "mislead: movabs $0x123456780000, %rax; push %rax\n"
        "1: dec %rdi; jnz 1b\n"
        "pop %rax; ret\n"
#endif
        ".size mislead, . - mislead\n");
void mislead(long rounds);

long mislead_walkers(long millis) {
    long start = cpu_now();
    while (cpu_now() - start < millis * 1000000) {
        mislead(2000000);
    }
    return cpu_now() - start;
}

static void *run_misleading(void *millis) { return (void *)mislead_walkers((long)millis); }

long mislead_in_native_thread(long millis) {
    pthread_t thread;
    void *used = NULL;
    if (pthread_create(&thread, NULL, run_misleading, (void *)millis) == 0) {
        pthread_join(thread, &used);
    }
    return (long)used;
}

static long change_mask(int how, long number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, (int)number);
    return pthread_sigmask(how, &set, NULL);
}

long block(long number) { return change_mask(SIG_BLOCK, number); }

long unblock(long number) { return change_mask(SIG_UNBLOCK, number); }

/* Queues a blocked signal until the kernel refuses, and returns how many it took. */
long fill_signal_queue(long number) {
    long count = 0;
    block(number);
    /* The JVM unblocks the signal when the thread ends. */
    signal((int)number, SIG_IGN);
    while (pthread_sigqueue(pthread_self(), (int)number, (union sigval){0}) == 0) {
        count++;
    }
    return count;
}

static volatile int pipe_end = -1;
static _Atomic long from_pipe, from_elsewhere;

static void on_input(int number, siginfo_t *info, void *context) {
    (void)number;
    (void)context;
    if (info->si_code == POLL_IN && info->si_fd == pipe_end) {
        from_pipe++;
    } else {
        from_elsewhere++;
    }
}

/* When preloaded, this library has its handler in place before any agent does. */
__attribute__((constructor)) static void take_sigprof(void) {
    struct sigaction action = {.sa_sigaction = on_input, .sa_flags = SA_SIGINFO | SA_RESTART};
    if (getenv("TAKE_SIGPROF") != NULL) {
        sigaction(SIGPROF, &action, NULL);
    }
}

/*
 * Has a pipe announce this many writes with SIGPROF, and returns how many of them reached the handler. The handler may also
 * get a counter's signal that carries the pipe's number, because the agent forwards a signal when in doubt.
 */
long signal_input(long writes) {
    int ends[2];
    if (pipe(ends) != 0) {
        return 0;
    }
    pipe_end = ends[0];
    fcntl(pipe_end, F_SETOWN, getpid());
    fcntl(pipe_end, F_SETSIG, SIGPROF);
    fcntl(pipe_end, F_SETFL, O_ASYNC);
    char byte = 0;
    long announced = 0;
    for (; announced < writes; announced++) {
        long before = from_pipe;
        if (write(ends[1], &byte, 1) != 1) {
            break;
        }
        for (int tries = 0; from_pipe == before && tries < 5000; tries++) {
            usleep(1000);
        }
        if (from_pipe == before || read(pipe_end, &byte, 1) != 1) {
            break;
        }
    }
    return announced;
}

long stray_signals(void) { return from_elsewhere; }
