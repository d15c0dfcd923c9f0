/*
 * When preloaded, this library makes writes hang, as on a mount whose server is gone. That happens to each file whose
 * name starts with "stalled", for as long as a file "stall" is in the working folder. A file "stalling" is there
 * while a write hangs.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall(int fd) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (access("stall", F_OK) != 0 || readlink(link, path, sizeof path - 1) < 0 || strstr(path, "/stalled") == NULL) {
        return;
    }
    close(creat("stalling", 0600));
    while (access("stall", F_OK) == 0) {
        usleep(2000);
    }
    unlink("stalling");
}

ssize_t write(int fd, const void *bytes, size_t count) {
    stall(fd);
    return syscall(SYS_write, fd, bytes, count);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t offset) {
    stall(fd);
    return syscall(SYS_pwrite64, fd, bytes, count, offset);
}
