#include "warden/store/vigil.h"
#include "common/clock.h"
#include "common/log.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

enum { ROUND_MS = 500 };

struct vigil {
    int64_t limit_ms;
    int done_fd;
    pthread_t thread;
    pthread_mutex_t lock;
    struct vigil_post *posts;
};

static void *keep_watch(void *argument)
{
    struct vigil *vigil = argument;
    while (poll(&(struct pollfd){.fd = vigil->done_fd, .events = POLLIN}, 1, ROUND_MS) <= 0) {
        pthread_mutex_lock(&vigil->lock);
        for (struct vigil_post *post = vigil->posts; post; post = post->next) {
            const int64_t since = post->waiting_since;
            if (since && clock_steady() - since > vigil->limit_ms) {
                log_warning("Postgres has been silent for longer than postgres_timeout; giving the "
                            "connection up");
                shutdown(post->fd, SHUT_RDWR);
            }
        }
        pthread_mutex_unlock(&vigil->lock);
    }
    return NULL;
}

bool vigil_new(int64_t limit_ms, struct vigil **out, struct error *err)
{
    CLEANUP(freep) struct vigil *vigil = malloc(sizeof *vigil);
    if (!vigil)
        return fail(err, ERR_RETRY, "out of memory");
    *vigil = (struct vigil){.limit_ms = limit_ms,
                            .done_fd = eventfd(0, EFD_CLOEXEC),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    if (vigil->done_fd < 0)
        return fail_errno(err, "eventfd");
    if (pthread_create(&vigil->thread, NULL, keep_watch, vigil) != 0) {
        closep(&vigil->done_fd);
        return fail(err, ERR_RETRY, "cannot start a thread");
    }
    *out = TAKE(vigil);
    return true;
}

void vigil_free(struct vigil *vigil)
{
    if (!vigil)
        return;
    eventfd_write(vigil->done_fd, 1);
    pthread_join(vigil->thread, NULL);
    closep(&vigil->done_fd);
    free(vigil);
}

bool vigil_join(struct vigil *vigil, struct vigil_post *post, int socket, struct error *err)
{
    if (!vigil)
        return true;
    post->fd = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (post->fd < 0)
        return fail(err, ERR_RETRY, "out of file descriptors");
    post->vigil = vigil;
    pthread_mutex_lock(&vigil->lock);
    post->next = vigil->posts;
    vigil->posts = post;
    pthread_mutex_unlock(&vigil->lock);
    return true;
}

void vigil_leave(struct vigil_post *post)
{
    struct vigil *vigil = TAKE(post->vigil);
    if (!vigil)
        return;
    pthread_mutex_lock(&vigil->lock);
    struct vigil_post **link = &vigil->posts;
    while (*link != post)
        link = &(*link)->next;
    *link = post->next;
    pthread_mutex_unlock(&vigil->lock);
    closep(&post->fd);
}

struct vigil_post *vigil_wait(struct vigil_post *post)
{
    if (post->waiting_since)
        return NULL;
    post->waiting_since = clock_steady();
    return post;
}

void vigil_wait_over(struct vigil_post **post)
{
    if (*post)
        (*post)->waiting_since = 0;
}
