#include "common/kafka_unpack.h"
#include "common/record_batch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#define ALLOWANCE_BYTES (32 * MIB)
#define RECORD_COST 400     /* what librdkafka keeps beside a record's bytes */
#define SUBSTITUTE_COST MIB /* for the time that it took, so that other partitions get a turn */
#define ROOM (KAFKA_UNPACKED_BYTES + 1)
enum { MAX_RECORDS = 100000 };

/* From zstd.h and lz4frame.h. Both libraries return an error as a small negative size. */
struct lz4_frame {
    int modes[4];
    unsigned long long content_size;
};
unsigned long long ZSTD_getFrameContentSize(const void *in, size_t len);
size_t ZSTD_decompress(void *out, size_t room, const void *in, size_t len);
size_t LZ4F_getFrameInfo(void *context, struct lz4_frame *frame, const void *in, size_t *len);
size_t LZ4F_decompress(void *context, void *out, size_t *room, const void *in, size_t *len,
                       const void *options);
#define IS_ERROR(size) ((size) > (size_t)-1000)
#define SIZE_FAILED ((size_t)-1)
#define ZSTD_CONTENTSIZE_ERROR (0ULL - 2)
#define ZSTD_NO_ROOM ((size_t)-70)

/* The library's own function of that name. */
#define REAL(name)                                              \
    ({                                                          \
        static _Thread_local typeof(name) *real;                \
        real = real ?: (typeof(name) *)dlsym(RTLD_NEXT, #name); \
        REQUIRE(real);                                          \
        real;                                                   \
    })

static unsigned char substitute_key[16]; /* random, so that no producer can write one */

static _Thread_local struct {
    struct kafka_allowance *allowance; /* NULL in any but a consumer's broker thread */
    char *room;
    struct str unread; /* of the batch that is being handed over */
} thread;

/* Unpacks into thread.room. Returns the size, which is ROOM if there may be more, or SIZE_FAILED.
 */
typedef size_t codec(void *context, struct str packed);

static size_t unpack_gzip(void *context, struct str packed)
{
    z_stream *stream = context;
    const z_stream callers = *stream;
    stream->next_out = (Bytef *)thread.room;
    stream->avail_out = ROOM;
    int code = REAL(inflate)(stream, Z_FINISH);
    /* Brokers take several members in a row, and ignore anything else after the first. */
    while (code == Z_STREAM_END &&
           str_starts(str_skip(packed, packed.len - stream->avail_in), STR("\x1f\x8b")))
        code = inflateReset(stream) ?: REAL(inflate)(stream, Z_FINISH);
    const size_t size = ROOM - stream->avail_out;
    *stream = callers;
    return code == Z_STREAM_END || size == ROOM ? size : SIZE_FAILED;
}

static size_t unpack_zstd(void *unused, struct str packed)
{
    (void)unused;
    const size_t size = REAL(ZSTD_decompress)(thread.room, ROOM, packed.ptr, packed.len);
    return size == ZSTD_NO_ROOM ? ROOM : IS_ERROR(size) ? SIZE_FAILED : size;
}

static size_t unpack_lz4(void *context, struct str packed)
{
    size_t size = ROOM;
    const size_t missing =
        REAL(LZ4F_decompress)(context, thread.room, &size, packed.ptr, &packed.len, NULL);
    return !missing || (!IS_ERROR(missing) && size == ROOM) ? size : SIZE_FAILED;
}

static bool substitute(const char *reason)
{
    CLEANUP(buf_release) struct buf record = buf_with_limit(KIB);
    record_batch_add(&record, (struct str){(char *)substitute_key, sizeof substitute_key},
                     str_from(reason));
    if (record.state != BUF_OK)
        return false;
    thread.unread = (struct str){memcpy(thread.room, record.ptr, record.len), record.len};
    return true;
}

static bool fill_unread(codec *unpack, void *context, struct str packed, size_t *cost)
{
    const size_t size = unpack(context, packed);
    size_t count = 0;
    *cost = SUBSTITUTE_COST;
    if (size == ROOM)
        return substitute(KAFKA_TOO_LARGE);
    if (size == SIZE_FAILED || !record_batch_count((struct str){thread.room, size}, &count))
        return substitute(KAFKA_DAMAGED);
    if (count > MAX_RECORDS)
        return substitute("a compressed batch holds more than 100,000 records");
    thread.unread = (struct str){thread.room, size};
    *cost = size + count * RECORD_COST;
    return true;
}

/* False if the batch is deferred. */
static bool begin(codec *unpack, void *context, struct str packed)
{
    thread.room = thread.room ?: malloc(ROOM);
    size_t cost = 0;
    if (thread.room && thread.allowance->spent < ALLOWANCE_BYTES &&
        fill_unread(unpack, context, packed, &cost)) {
        thread.allowance->spent += cost;
        return true;
    }
    thread.allowance->has_deferred = true;
    return false;
}

static size_t hand_over(void *out, size_t room)
{
    const size_t size = MIN(room, thread.unread.len);
    memcpy(out, thread.unread.ptr, size);
    thread.unread = str_skip(thread.unread, size);
    return size;
}

/* librdkafka inflates a batch twice, first to learn its size. The second time is free, or a
 * batch that spends the whole allowance would never get through. */
int inflate(z_streamp stream, int flush)
{
    static _Thread_local const Bytef *measured;
    if (!thread.allowance)
        return REAL(inflate)(stream, flush);
    if (stream->avail_in) {
        const struct str packed = {(char *)stream->next_in, stream->avail_in};
        const bool is_second = TAKE(measured) == stream->next_in;
        if (!(is_second ? fill_unread(unpack_gzip, stream, packed, &(size_t){0})
                        : begin(unpack_gzip, stream, packed)))
            return Z_MEM_ERROR;
        measured = is_second ? NULL : stream->next_in;
        stream->avail_in = 0;
    }
    const size_t size = hand_over(stream->next_out, stream->avail_out);
    stream->next_out += size;
    stream->avail_out -= (uInt)size;
    stream->total_out += size;
    return thread.unread.len ? Z_OK : Z_STREAM_END;
}

unsigned long long ZSTD_getFrameContentSize(const void *in, size_t len)
{
    if (!thread.allowance)
        return REAL(ZSTD_getFrameContentSize)(in, len);
    return begin(unpack_zstd, NULL, (struct str){in, len}) ? thread.unread.len
                                                           : ZSTD_CONTENTSIZE_ERROR;
}

size_t ZSTD_decompress(void *out, size_t room, const void *in, size_t len)
{
    return thread.allowance ? hand_over(out, room) : REAL(ZSTD_decompress)(out, room, in, len);
}

size_t LZ4F_getFrameInfo(void *context, struct lz4_frame *frame, const void *in, size_t *len)
{
    if (!thread.allowance)
        return REAL(LZ4F_getFrameInfo)(context, frame, in, len);
    if (!begin(unpack_lz4, context, (struct str){in, *len}))
        return SIZE_FAILED;
    *frame = (struct lz4_frame){.content_size = thread.unread.len};
    *len = 0;
    return thread.unread.len;
}

size_t LZ4F_decompress(void *context, void *out, size_t *room, const void *in, size_t *len,
                       const void *options)
{
    if (!thread.allowance)
        return REAL(LZ4F_decompress)(context, out, room, in, len, options);
    *room = hand_over(out, *room);
    if (thread.unread.len)
        *len = 0; /* the input counts as read with the last of the output */
    return thread.unread.len;
}

static rd_kafka_resp_err_t on_thread_start(rd_kafka_t *consumer, rd_kafka_thread_type_t type,
                                           const char *name, void *allowance)
{
    (void)consumer, (void)name;
    if (type == RD_KAFKA_THREAD_BROKER)
        thread.allowance = allowance;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_thread_exit(rd_kafka_t *consumer, rd_kafka_thread_type_t type,
                                          const char *name, void *allowance)
{
    (void)consumer, (void)type, (void)name, (void)allowance;
    free(TAKE(thread.room));
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *consumer, const rd_kafka_conf_t *conf,
                                  // NOLINTNEXTLINE(readability-non-const-parameter): a callback
                                  void *allowance, char *why, size_t why_size)
{
    (void)conf, (void)why, (void)why_size;
    return rd_kafka_interceptor_add_on_thread_start(consumer, "unpack", on_thread_start, allowance)
               ?: rd_kafka_interceptor_add_on_thread_exit(consumer, "unpack", on_thread_exit, NULL);
}

static void choose_key(void)
{
    randombytes_buf(substitute_key, sizeof substitute_key);
}

void kafka_unpack_within(rd_kafka_conf_t *conf, struct kafka_allowance *allowance)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_key);
    REQUIRE(!rd_kafka_conf_interceptor_add_on_new(conf, "unpack", on_new, allowance));
}

bool kafka_unpack_is_substitute(const rd_kafka_message_t *message)
{
    return message->key_len == sizeof substitute_key &&
           memcmp(message->key, substitute_key, sizeof substitute_key) == 0;
}
