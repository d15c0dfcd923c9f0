// Allocates in every way that native memory profiling knows. For each WAY, keep_WAY leaks its block and drop_WAY frees it.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>

#include "burn.h"

static void *volatile sink;
// The compiler turns a realloc of a constant null pointer into a malloc.
static void *volatile no_block;

static void *aligned_by_posix(size_t size) {
    void *block = nullptr;
    return posix_memalign(&block, 64, size) == 0 ? block : nullptr;
}

#define WAY(name, allocate, release)         \
    extern "C" long keep_##name(long size) { \
        sink = allocate;                     \
        return size;                         \
    }                                        \
    extern "C" long drop_##name(long size) { \
        void *block = allocate;              \
        release;                             \
        return size;                         \
    }

WAY(malloc, malloc(size), free(block))
WAY(calloc, calloc(size / 8, 8), free(block))
WAY(realloc, realloc(no_block, size), free(block))
WAY(aligned_alloc, aligned_alloc(64, size), free(block))
WAY(posix_memalign, aligned_by_posix(size), free(block))
WAY(new, operator new(size), operator delete(block))
WAY(new_array, new char[size], delete[] static_cast<char *>(block))
WAY(mmap, mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), munmap(block, size))

// Returns 1 if allocations that cannot succeed fail as they do without a profiler. The block stays allocated.
extern "C" long keep_through_failures(long size) {
    volatile size_t too_much = size_t{1} << 60;
    sink = malloc(size);
    errno = 0;
    if (realloc(sink, too_much) != nullptr || errno != ENOMEM) {
        return 0;
    }
    try {
        sink = operator new(too_much);
    } catch (const std::bad_alloc &) {
        return 1;
    }
    return 0;
}

// Leaks this many blocks of 1 KiB, slowly enough for each to be recorded.
extern "C" long keep_many(long count) {
    for (long i = 0; i < count; i++) {
        sink = malloc(1024);
        if (i % 100 == 0) {
            usleep(1000);
        }
    }
    return count;
}

// Allocates and frees this many small blocks, and returns the CPU time of that.
extern "C" long churn(long count) {
    long start = cpu_now();
    for (long i = 0; i < count; i++) {
        sink = malloc(64);
        free(sink);
    }
    return cpu_now() - start;
}
