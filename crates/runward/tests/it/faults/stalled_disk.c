// Holds each write to a file that begins with STALL, for as long as CONTROL/stalled exists, and counts the held
// writes in the length of that file.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void hold(int fd, const void *bytes, size_t count) {
    struct stat file;
    if (count < 5 || memcmp(bytes, "STALL", 5) || fstat(fd, &file) || !S_ISREG(file.st_mode)) return;
    int counter = open(CONTROL "/stalled", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (counter < 0) return;
    if (syscall(SYS_write, counter, "x", 1) != 1) abort();
    close(counter);
    while (!access(CONTROL "/stalled", F_OK)) usleep(2000);
}

// Also called in signal handlers and after a fork, where dlsym is not safe.
ssize_t write(int fd, const void *bytes, size_t count) {
    hold(fd, bytes, count);
    return syscall(SYS_write, fd, bytes, count);
}

ssize_t pwrite64(int fd, const void *bytes, size_t count, off64_t at) {
    ssize_t (*real)(int, const void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pwrite64");
    hold(fd, bytes, count);
    return real(fd, bytes, count, at);
}
