/* The ways in which native code ends a process without telling the JVM. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

long call_exit(long status) { exit(status); }

long call_posix_exit(long status) { _exit(status); }

long call_quick_exit(long status) { quick_exit(status); }

long call_abort(void) { abort(); }

static void *sleep_and_exit(void *status) {
    for (int i = 0; i < 150; i++) {
        usleep(10000);
    }
    exit((long)status);
}

/* Starts a thread that calls exit in a second and a half. */
long exit_later(long status) {
    pthread_t thread;
    return pthread_create(&thread, NULL, sleep_and_exit, (void *)status);
}

/* Returns the exit status of a forked child that calls exit. */
long exit_in_child(long status) {
    pid_t child = fork();
    if (child == 0) {
        exit(status);
    }
    int outcome = 0;
    while (waitpid(child, &outcome, 0) != child) {
    }
    return WIFEXITED(outcome) ? WEXITSTATUS(outcome) : -1;
}
