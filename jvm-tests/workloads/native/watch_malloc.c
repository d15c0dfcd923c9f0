/* For LD_PRELOAD: counts SIGPROF handlers and the allocator calls inside them, and prints both at exit. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

typedef void (*handler_fn)(int, siginfo_t *, void *);

/* The initial-exec model, because the others may allocate. */
static __thread __attribute__((tls_model("initial-exec"))) int handler_depth;
static _Atomic handler_fn watched_handler;
static atomic_long handlers;
static atomic_long allocations;

static void notice(void) {
    if (handler_depth > 0) {
        allocations++;
    }
}

void *malloc(size_t size) {
    notice();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    notice();
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    notice();
    return __libc_realloc(block, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    notice();
    *block = __libc_memalign(alignment, size);
    return *block == NULL ? ENOMEM : 0;
}

void free(void *block) {
    notice();
    __libc_free(block);
}

static void watch(int signal, siginfo_t *info, void *context) {
    handlers++;
    handler_depth++;
    watched_handler(signal, info, context);
    handler_depth--;
}

/* Puts the watch around the SIGPROF handler that is installed now. */
long start_watching(long unused) {
    (void)unused;
    struct sigaction action;
    if (sigaction(SIGPROF, NULL, &action) != 0 || !(action.sa_flags & SA_SIGINFO)) {
        abort();
    }
    watched_handler = action.sa_sigaction;
    action.sa_sigaction = watch;
    return sigaction(SIGPROF, &action, NULL);
}

static void careless_handler(int signal, siginfo_t *info, void *context) {
    (void)info;
    (void)context;
    free(malloc(signal));
}

/* Commits the fault once, to show that it is noticed. */
long allocate_in_a_handler(long unused) {
    struct sigaction action = {.sa_sigaction = careless_handler, .sa_flags = SA_SIGINFO};
    sigaction(SIGPROF, &action, NULL);
    start_watching(unused);
    return raise(SIGPROF);
}

__attribute__((destructor)) static void report(void) {
    printf("handlers=%ld\nallocations=%ld\n", (long)handlers, (long)allocations);
}
