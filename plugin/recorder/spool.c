/* Files are opened for each write, so the host has no descriptor of ours to close or inherit. */
#include "spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "process.h"

enum {
    CHUNK_BYTES = 64 << 10,
    URGENT_BYTES = 1 << 20, // Worth waking the thread for.
    FULL_BYTES = 32 << 20,
};

struct chunk {
    struct chunk *next;
    uint32_t file;
    bool begins_file;
    size_t length, capacity;
    uint8_t bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    enum {
        IDLE,
        RUNNING,
        FAILED
    } state;
    char *stem;
    pthread_cond_t urgent;
    void (*tick)(void);
    struct chunk *first, *last;
    struct chunk *open[2]; // The ones being filled: for the lasting file, and for the others.
    size_t held_bytes;     // Waiting, or being written.
    size_t waiting_bytes;
    bool lost_lasting;
    uint32_t lost_file;
} spool;

/* Whoever writes holds this lock, which is taken before the other. */
static pthread_mutex_t disk_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    uint64_t max_bytes, used_bytes;
    uint32_t oldest, newest;
} disk;

void spool_lock(void)
{
    pthread_mutex_lock(&lock);
}

void spool_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool spool_is_running(void)
{
    return spool.state == RUNNING;
}

bool spool_has_failed(void)
{
    return spool.state == FAILED;
}

bool spool_is_full(void)
{
    return spool.held_bytes >= FULL_BYTES;
}

bool spool_has_lost(uint32_t file)
{
    return file == LASTING_FILE ? spool.lost_lasting : spool.lost_file == file;
}

void spool_fail(int error)
{
    if (spool.state != FAILED)
        print_warning("recording has stopped: cannot write %s.*.kbrec: %s",
                      spool.stem ? spool.stem : "kblame", strerror(error));
    spool.state = FAILED;
}

uint8_t *spool_reserve(uint32_t file, bool begins_file, size_t count)
{
    if (spool.state != RUNNING)
        return NULL;
    struct chunk **open = &spool.open[file != LASTING_FILE], *chunk = *open;
    if (!chunk || begins_file || chunk->length + count > chunk->capacity) {
        size_t capacity = count > CHUNK_BYTES ? count : CHUNK_BYTES;
        chunk = malloc(sizeof(*chunk) + capacity);
        if (!chunk) {
            spool_fail(ENOMEM);
            return NULL;
        }
        *chunk = (struct chunk){.file = file, .begins_file = begins_file, .capacity = capacity};
        *(spool.last ? &spool.last->next : &spool.first) = chunk;
        spool.last = *open = chunk;
        spool.held_bytes += capacity;
        spool.waiting_bytes += capacity;
        if (spool.waiting_bytes >= URGENT_BYTES)
            pthread_cond_signal(&spool.urgent);
    }
    return chunk->bytes + chunk->length;
}

void spool_commit(uint32_t file, size_t count)
{
    spool.open[file != LASTING_FILE]->length += count;
}

static bool name_file(uint32_t file, char path[PATH_MAX])
{
    int length = snprintf(path, PATH_MAX, "%s.%u.kbrec", spool.stem, file);
    return length > 0 && length < PATH_MAX;
}

static void make_room(size_t count)
{
    char path[PATH_MAX];
    struct stat status;
    for (; disk.used_bytes + count > disk.max_bytes && disk.oldest < disk.newest; disk.oldest++)
        if (name_file(disk.oldest, path) && !stat(path, &status) && !unlink(path))
            disk.used_bytes -= (uint64_t)status.st_size < disk.used_bytes ? (uint64_t)status.st_size
                                                                          : disk.used_bytes;
    // Only the newest and the lasting one are left, so the rest of the count is of deleted files.
    if (disk.used_bytes + count > disk.max_bytes) {
        disk.used_bytes = 0;
        const uint32_t left[] = {LASTING_FILE, disk.newest};
        for (size_t i = 0; i < 2; i++)
            if (name_file(left[i], path) && !stat(path, &status))
                disk.used_bytes += (uint64_t)status.st_size;
    }
}

static int write_chunk(const struct chunk *chunk)
{
    if (chunk->file != LASTING_FILE)
        disk.newest = chunk->file;
    make_room(chunk->length);
    char path[PATH_MAX];
    if (!name_file(chunk->file, path))
        return -ENAMETOOLONG;
    if (chunk->begins_file)
        make_directories(path);
    int flags = O_WRONLY | O_APPEND | O_CLOEXEC | (chunk->begins_file ? O_CREAT | O_EXCL : 0);
    int fd = open(path, flags, 0666);
    if (fd < 0)
        return -errno;
    int status = write_all(fd, chunk->bytes, chunk->length);
    if (close(fd) && !status)
        status = -errno;
    disk.used_bytes += chunk->length;
    return status;
}

void spool_flush(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&disk_lock);
    spool_lock();
    struct chunk *chunk = spool.first;
    spool.first = spool.last = spool.open[0] = spool.open[1] = NULL;
    spool.waiting_bytes = 0;
    spool_unlock();
    for (bool writable = true; chunk;) {
        int status = writable ? write_chunk(chunk) : 0;
        spool_lock();
        spool.held_bytes -= chunk->capacity;
        if (status == -ENOENT && !chunk->begins_file) {
            spool.lost_lasting |= chunk->file == LASTING_FILE;
            spool.lost_file = chunk->file == LASTING_FILE ? spool.lost_file : chunk->file;
        } else if (status) {
            spool_fail(-status);
            writable = false;
        }
        spool_unlock();
        struct chunk *next = chunk->next;
        free(chunk);
        chunk = next;
    }
    pthread_mutex_unlock(&disk_lock);
    pthread_setcancelstate(cancel_state, NULL);
}

static void *keep_writing(void *unused)
{
    struct timespec due = {0};
    for (bool running = true; running;) {
        spool_lock();
        while (spool.waiting_bytes < URGENT_BYTES &&
               !pthread_cond_timedwait(&spool.urgent, &lock, &due))
            ;
        void (*tick)(void) = spool.tick;
        running = spool.state == RUNNING;
        spool_unlock();
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (now.tv_sec > due.tv_sec || (now.tv_sec == due.tv_sec && now.tv_nsec >= due.tv_nsec)) {
            due = (struct timespec){now.tv_sec + 1, now.tv_nsec};
            if (tick)
                tick();
        }
        spool_flush();
    }
    return unused;
}

void spool_set_tick(void (*tick)(void))
{
    spool_lock();
    spool.tick = tick;
    spool_unlock();
}

/* What is waiting is the parent's to write, and the thread has stayed with it. */
static void forget_in_child(void)
{
    while (spool.first) {
        struct chunk *chunk = spool.first;
        spool.first = chunk->next;
        free(chunk);
    }
    free(spool.stem);
    memset(&spool, 0, sizeof(spool));
    pthread_mutex_init(&disk_lock, NULL); // Not held across fork(), which must not wait for a disk.
    spool_unlock();
}

__attribute__((constructor)) static void guard_forks(void)
{
    pthread_atfork(spool_lock, spool_unlock, forget_in_child);
}

int spool_start(char *stem, uint64_t max_bytes)
{
    spool.stem = stem;
    disk.max_bytes = max_bytes;
    disk.used_bytes = 0;
    disk.oldest = disk.newest = LASTING_FILE + 1;
    pthread_condattr_t clock;
    pthread_condattr_init(&clock);
    pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
    pthread_cond_init(&spool.urgent, &clock);
    pthread_condattr_destroy(&clock);

    sigset_t all, before; // The host's signals are for its own threads.
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_writing, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        spool_fail(error);
        return -error;
    }
    pthread_setname_np(thread, "kblame");
    pthread_detach(thread);
    spool.state = RUNNING;
    return 0;
}
