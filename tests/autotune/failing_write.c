/* Preloaded, it stops a program halfway through its write number $FAILING_WRITE, counting from 0. The program is killed
 * if $FAILING_WRITE_KILLS is set. Otherwise that write is short, and all later ones find the disk full. Only the
 * writes that must last count, which are the synchronous ones. The program's children are left alone. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long writes_left;

__attribute__((constructor)) static void start(void) {
    writes_left = strtol(getenv("FAILING_WRITE"), NULL, 10);
    unsetenv("LD_PRELOAD");
}

__attribute__((visibility("default"))) ssize_t write(int file, const void *bytes, size_t size) {
    if ((fcntl(file, F_GETFL) & O_DSYNC) == 0) return syscall(SYS_write, file, bytes, size);
    const long left = writes_left--;
    if (left < 0) {
        errno = ENOSPC;
        return -1;
    }
    const ssize_t written = syscall(SYS_write, file, bytes, left == 0 ? size / 2 : size);
    if (left == 0 && getenv("FAILING_WRITE_KILLS") != NULL) raise(SIGKILL);
    return written;
}
