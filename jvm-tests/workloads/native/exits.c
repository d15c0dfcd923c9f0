/* The ways in which native code ends a process without telling the JVM. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

long call_exit(long status) { exit(status); }

long call_posix_exit(long status) { _exit(status); }

long call_quick_exit(long status) { quick_exit(status); }

long call_abort(void) { abort(); }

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
