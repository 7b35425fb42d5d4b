/* Works on files through wasi-libc, and names the first step that goes wrong. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define CHECK(step) do { if (!(step)) { perror(#step); exit(1); } } while (0)

static void write_in_capitals(const char *source) {
    FILE *in, *out;
    CHECK(mkdir("/out", 0777) == 0);
    CHECK(in = fopen(source, "r"));
    CHECK(out = fopen("out/draft.txt", "w"));
    for (int c; (c = getc(in)) != EOF;) putc(toupper(c), out);
    CHECK(fclose(out) == 0 && fclose(in) == 0);
    CHECK(chdir("out") == 0 && rename("draft.txt", "final.txt") == 0);
    CHECK(out = fopen("final.txt", "a"));
    fprintf(out, "%s\n", getenv("ENDING"));
    CHECK(fclose(out) == 0 && chdir("/") == 0);
}

static void use_a_descriptor(void) {
    char bytes[16] = {0};
    struct stat found;
    int fd = open("scratch", O_RDWR | O_CREAT | O_EXCL, 0666);
    CHECK(fd >= 0 && open("scratch", O_RDWR | O_CREAT | O_EXCL, 0666) < 0 && errno == EEXIST);
    CHECK(write(fd, "abcdef", 6) == 6 && pwrite(fd, "X", 1, 1) == 1 && ftruncate(fd, 4) == 0);
    CHECK(lseek(fd, -3, SEEK_END) == 1 && read(fd, bytes, 9) == 3 && !strcmp(bytes, "Xcd"));
    CHECK(futimens(fd, (struct timespec[]){{5, 0}, {7, 0}}) == 0 && !isatty(fd));
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1 && close(fd) == 0);
    CHECK(symlink("../scratch", "out/link") == 0 && readlink("out/link", bytes, 16) == 10);
    CHECK(lstat("out/link", &found) == 0 && S_ISLNK(found.st_mode));
    CHECK(stat("out/link", &found) == 0 && found.st_size == 4 && found.st_mtime == 7);
}

static int remove_while_listing(void) {
    char name[64];
    int removed = 0;
    DIR *dir;
    CHECK(mkdir("few", 0777) == 0);
    for (int i = 0; i < 300; i++) {
        snprintf(name, sizeof name, "few/file-number-%d", i);
        CHECK(close(creat(name, 0666)) == 0);
    }
    CHECK((dir = opendir("few")) && rename("few", "many") == 0);
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_type == DT_REG) removed += unlinkat(dirfd(dir), entry->d_name, 0) == 0;
    CHECK(closedir(dir) == 0 && rmdir("many") == 0);
    return removed;
}

static long long nanoseconds(void) {
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    char random[16] = {0}, zeros[16] = {0};
    long long before = nanoseconds();
    CHECK(usleep(20000) == 0 && nanoseconds() - before >= 20000000);
    CHECK(getentropy(random, 16) == 0 && memcmp(random, zeros, 16));
    CHECK(argc == 2);
    write_in_capitals(argv[1]);
    use_a_descriptor();
    printf("removed %d\n", remove_while_listing());
}
