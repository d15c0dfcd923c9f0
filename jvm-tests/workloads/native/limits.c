/* Takes a process to the limits that the kernel sets. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static long kill_on(long number, long flags) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = 4, .filter = steps};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) != 0) {
        abort();
    }
    return 0;
}

long kill_this_thread_on(long number) { return kill_on(number, 0); }

long kill_all_threads_on(long number) { return kill_on(number, SECCOMP_FILTER_FLAG_TSYNC); }

static _Atomic long children_noticed;

static void on_child(int number) {
    (void)number;
    children_noticed++;
}

/* When preloaded, this library filters the system call that KILL_ON names, and watches for child processes. */
__attribute__((constructor)) static void start_filtered(void) {
    const char *number = getenv("KILL_ON");
    if (number != NULL) {
        signal(SIGCHLD, on_child);
        kill_this_thread_on(atol(number));
    }
}

long child_signals(void) { return children_noticed; }

long is_dumpable(void) { return prctl(PR_GET_DUMPABLE); }

/* Adds mappings until the process would have room for `room` more if it had no perf_event counters. */
long leave_mappings(long room) {
    long limit = 0, used = 0;
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    if (fscanf(file, "%ld", &limit) != 1) {
        abort();
    }
    fclose(file);
    char line[4096];
    file = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, file) != NULL) {
        used += strstr(line, "[perf_event]") == NULL;
    }
    fclose(file);

    /* Neighbouring pages with different protections cannot share a mapping. */
    long pages = limit - room - used, size = sysconf(_SC_PAGESIZE);
    char *start = mmap(NULL, pages * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (long page = 1; page < pages; page += 2) {
        if (mprotect(start + page * size, size, PROT_READ) != 0) {
            _exit(98);
        }
    }
    return pages;
}

/* Opens files until only `room` descriptors are free. */
long leave_descriptors(long room) {
    int last = -1;
    for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0;) {
        last = fd;
    }
    for (int i = 0; i < room; i++) {
        close(last - i);
    }
    return last;
}

long thread_id(void) { return syscall(SYS_gettid); }
