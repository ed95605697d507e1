/* Preloaded, it makes a process look as if it ran on another machine:
 * HOST is that machine's name, PID the process's id there, and with NO_COUNTER its kernel doesn't say
 * which clock it trusts. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int gethostname(char *name, size_t size) {
    snprintf(name, size, "%s", getenv("HOST") ? getenv("HOST") : "node");
    return 0;
}

pid_t getpid(void) { return getenv("PID") ? atoi(getenv("PID")) : syscall(SYS_getpid); }

int open64(const char *path, int flags, ...) {
    if (getenv("NO_COUNTER") && strstr(path, "clocksource")) {
        errno = ENOENT;
        return -1;
    }
    va_list rest;
    va_start(rest, flags);
    int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}
