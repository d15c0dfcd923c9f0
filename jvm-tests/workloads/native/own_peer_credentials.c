/* Preloaded, answers SO_PEERCRED with the caller's own ids, as older releases of gVisor do.
 * With NO_PASSCRED in the environment, it also refuses SO_PASSCRED. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int getsockopt(int socket, int level, int name, void *value, socklen_t *length) {
    if (level != SOL_SOCKET || name != SO_PEERCRED || *length < sizeof(struct ucred)) {
        return (int)syscall(SYS_getsockopt, socket, level, name, value, length);
    }
    struct ucred own = {.pid = getpid(), .uid = geteuid(), .gid = getegid()};
    memcpy(value, &own, sizeof own);
    *length = sizeof own;
    return 0;
}

int setsockopt(int socket, int level, int name, const void *value, socklen_t length) {
    if (level == SOL_SOCKET && name == SO_PASSCRED && getenv("NO_PASSCRED") != NULL) {
        errno = ENOPROTOOPT;
        return -1;
    }
    return (int)syscall(SYS_setsockopt, socket, level, name, value, length);
}
