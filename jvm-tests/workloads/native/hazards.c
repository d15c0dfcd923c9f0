/* Code that is awkward to interrupt. */
#include <stdlib.h>

#include "burn.h"

/* Stays inside the allocator, with blocks too large for its lock-free caches. */
long churn_heap(long nanos) {
    long start = cpu_now();
    while (cpu_now() - start < nanos) {
        void *blocks[256];
        for (int i = 0; i < 256; i++) {
            blocks[i] = malloc(2000 + 8 * i);
        }
        for (int i = 0; i < 256; i++) {
            free(blocks[i]);
        }
    }
    return cpu_now() - start;
}

long write_to(long address) {
    return *(volatile long *)address = 1;
}
