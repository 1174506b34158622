#include "executor/report/tail.h"

#include "common/job.h"

static const char *const names[] = {"stdout", "stderr"};

void tail_update(struct tail *tail, const struct capture streams[static 2])
{
    const uint64_t total = streams[0].total + streams[1].total;
    if (TAKE_LEAVING(tail->total, total) == total)
        return;
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    uint64_t cut[2], end = 0;
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < 2; i++) {
        CLEANUP(buf_release) struct buf room = buf_with_limit(64 * MIB);
        const struct str text = capture_peek(&streams[i], JOB_PRINTED_BYTES, &room, &cut[i]);
        json_put_string(&json, names[i], text);
        end += cut[i] + text.len;
    }
    if (cut[0] || cut[1]) {
        json_open(&json, "cut", '{');
        for (size_t i = 0; i < 2; i++)
            json_put_int(&json, names[i], (int64_t)cut[i]);
        json_close(&json, '}');
    }
    json_close(&json, '}');
    if (json.state != BUF_OK || end <= tail->end)
        return;
    pthread_mutex_lock(&tail->lock);
    json = TAKE_LEAVING(tail->json, json);
    tail->end = end;
    pthread_mutex_unlock(&tail->lock);
}

uint64_t tail_read(struct tail *tail, uint64_t end, struct buf *out)
{
    pthread_mutex_lock(&tail->lock);
    if (tail->end > end) {
        buf_add(out, (struct str){tail->json.ptr, tail->json.len});
        end = tail->end;
    }
    pthread_mutex_unlock(&tail->lock);
    return end;
}

void tail_release(struct tail *tail)
{
    buf_release(&tail->json);
}
