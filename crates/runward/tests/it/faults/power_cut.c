// Keeps in CONTROL/disk what a power cut would leave of the journal: each file as it was at its last finished sync.
// The power fails at the moment that the link CONTROL/cut leads to a file. Later syncs keep nothing.

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A sync takes this long, so work that does not wait for the sync's end overtakes it.
#define SYNC_MICROSECONDS 100000

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

// Reads through the caller's descriptor, because closing a second one would drop SQLite's locks.
static void copy(int from, const char *path) {
    char bytes[8192];
    int to = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ssize_t count;
    for (off_t at = 0; (count = pread(from, bytes, sizeof bytes, at)) > 0; at += count) {
        if (write(to, bytes, count) != count) abort();
    }
    if (count < 0) abort();
    close(to);
}

static int sync_and_keep(const char *call, int fd) {
    int (*real)(int) = dlsym(RTLD_NEXT, call);
    char link[64], path[PATH_MAX] = {0}, kept[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') : NULL;
    if (!name || (strcmp(name, "/journal.db") && strcmp(name, "/journal.db-wal"))) return real(fd);

    pthread_mutex_lock(&one_at_a_time);
    // A sync promises nothing for bytes that are written after it began.
    copy(fd, CONTROL "/syncing");
    usleep(SYNC_MICROSECONDS);
    snprintf(kept, sizeof kept, CONTROL "/disk%s", name);
    if (access(CONTROL "/cut", F_OK) && rename(CONTROL "/syncing", kept)) abort();
    pthread_mutex_unlock(&one_at_a_time);
    return real(fd);
}

int fsync(int fd) { return sync_and_keep("fsync", fd); }

int fdatasync(int fd) { return sync_and_keep("fdatasync", fd); }
