/*
 * Preloaded, this holds the agent up whenever it goes through the libraries, until the JVM has done a whole garbage
 * collection. If that work keeps the JVM from a safepoint, the collection never comes.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, MOST_WAITS = 8 };

static atomic_long collections, waits, stalls;
static char *_Atomic agent_start, *_Atomic agent_end;
static __thread __attribute__((tls_model("initial-exec"))) int is_collecting, own_waits, depth;

typedef int (*Visitor)(struct dl_phdr_info *, size_t, void *);
static int (*list_libraries)(Visitor, void *);

__attribute__((constructor)) static void set_up(void) {
    list_libraries = (int (*)(Visitor, void *))dlsym(RTLD_NEXT, "dl_iterate_phdr");
}

long count_collection(long unused) {
    (void)unused;
    is_collecting = 1;
    return ++collections;
}

static int find_agent(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size;
    (void)unused;
    for (int i = 0; strstr(library->dlpi_name, "libprofiler.so") != NULL && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            agent_start = (char *)library->dlpi_addr + segment->p_vaddr;
            agent_end = agent_start + segment->p_memsz;
        }
    }
    return 0;
}

/* The first of the two collections may have been under way already. */
static void hold_up(char *caller) {
    if (is_collecting || collections == 0 || stalls > 0 || own_waits >= MOST_WAITS) {
        return;
    }
    list_libraries(find_agent, NULL);
    if (caller < agent_start || caller >= agent_end) {
        return;
    }
    own_waits++;
    waits++;
    long due = collections + 2;
    for (int waited = 0; collections < due; waited++) {
        if (waited == PATIENCE_MS) {
            stalls++;
            return;
        }
        usleep(1000);
    }
}

int dl_iterate_phdr(Visitor visit, void *data) {
    /* Inside another call it holds a lock of the loader's, which the thread that counts collections needs. */
    if (depth++ == 0) {
        hold_up(__builtin_return_address(0));
    }
    int result = list_libraries(visit, data);
    depth--;
    return result;
}

__attribute__((destructor)) static void report(void) {
    printf("waits=%ld\nstalls=%ld\n", (long)waits, (long)stalls);
}
