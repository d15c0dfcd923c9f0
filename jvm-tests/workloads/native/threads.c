/* Threads that the JVM knows nothing of. */
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

static void *brief_thread(void *used) {
    *(long *)used += burn(2000000);
    return NULL;
}

/* Spends this much CPU time in threads that live for 2 ms each, and returns how much they really took. */
long run_brief_threads(long nanos) {
    long used = 0;
    while (used < nanos) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, brief_thread, &used) != 0 || pthread_join(thread, NULL) != 0) {
            abort();
        }
    }
    return used;
}
