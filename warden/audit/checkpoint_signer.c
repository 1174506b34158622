#include "warden/audit/checkpoint_signer.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/kafka.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/audit/signed_record.h"
#include "warden/runtime/backoff.h"
#include "warden/store/audit.h"
#include "warden/store/audit_scan.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define BACKLOG_BYTES (4 * MIB)
#define CHECKPOINT_BYTES (64 * KIB) /* room for STORE_MAX_ENDS chains */

struct checkpoint_signer {
    const char *path;
    struct kafka_producer *producer; /* made for the first checkpoint */
    char series[17];
    int64_t number;
    struct digest previous;
    struct buf for_file, for_topic; /* lines */
};

/* Opened anew each time, so that the file may be moved away. io_write_file() makes a name durable.
 */
static bool open_file(const char *path, int *fd, struct error *err)
{
    if (access(path, F_OK) != 0 && !io_write_file(path, STR(""), 0644, IO_KEEP_EXISTING, err) &&
        access(path, F_OK) != 0)
        return fail_context(err, "checkpoint_file");
    *fd = open(path, O_RDWR | O_APPEND | O_CLOEXEC);
    return *fd >= 0 || fail_errno(err, "checkpoint_file: cannot open %s", path);
}

bool checkpoint_signer_new(const struct config *config, struct checkpoint_signer **out,
                           struct error *err)
{
    const char *path = config_text(config, "checkpoint_file");
    CLEANUP(closep) int fd = -1;
    if (path && !open_file(path, &fd, err))
        return false;
    if (!path)
        log_warning("without the setting `checkpoint_file`, checkpoints are kept on Kafka alone");
    struct checkpoint_signer *signer = *out = calloc(1, sizeof *signer);
    if (!signer)
        return fail(err, ERR_RETRY, "out of memory");
    signer->path = path;
    snprintf(signer->series, sizeof signer->series, "%.16s", digest_random().hex);
    signer->for_file = signer->for_topic = buf_with_limit(BACKLOG_BYTES + CHECKPOINT_BYTES);
    return true;
}

void checkpoint_signer_free(struct checkpoint_signer *signer)
{
    if (!signer)
        return;
    kafka_producer_free(signer->producer);
    buf_release(&signer->for_file);
    buf_release(&signer->for_topic);
    free(signer);
}

static bool sign_checkpoint(const struct service *service, struct error *err)
{
    struct checkpoint_signer *signer = service->signer;
    if (signer->for_file.len > BACKLOG_BYTES || signer->for_topic.len > BACKLOG_BYTES)
        return true;
    struct chain_end ends[STORE_MAX_ENDS];
    const size_t count = store_take_ends(service->store, ends);
    if (count == 0)
        return true;

    CLEANUP(buf_release) struct buf record = buf_with_limit(CHECKPOINT_BYTES);
    json_open(&record, NULL, '{');
    json_put_text(&record, "type", "checkpoint");
    json_put_text(&record, "series", signer->series);
    json_put_int(&record, "number", signer->number + 1);
    json_put_text(&record, "previous", signer->previous.hex);
    json_put_text(&record, "at", clock_format(clock_now()).text);
    json_open(&record, "chains", '[');
    for (size_t i = 0; i < count; i++)
        signed_record_put_end(&record, str_from(ends[i].id),
                              &(struct chain_mark){ends[i].length, ends[i].head});
    json_close(&record, ']');
    json_close(&record, '}');

    CLEANUP(buf_release) struct buf envelope = buf_with_limit(CHECKPOINT_BYTES);
    struct str text, line;
    if (!buf_finish(&record, &text, err) ||
        !signed_record_put(&envelope, &service->key, text, err) ||
        !buf_finish(&envelope, &line, err))
        return false;
    signer->number++;
    signer->previous = digest_of(text);
    buf_printf(&signer->for_topic, "%s\n", line.ptr);
    if (signer->path)
        buf_printf(&signer->for_file, "%s\n", line.ptr);
    return true;
}

/* A crash or a full disk may have left half a line. */
static bool ends_in_mid_line(int fd)
{
    const off_t size = lseek(fd, 0, SEEK_END);
    char last = '\n';
    return size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n';
}

static bool append_to_file(struct checkpoint_signer *signer, struct error *err)
{
    if (signer->for_file.len == 0)
        return true;
    CLEANUP(closep) int fd = -1;
    struct str lines;
    if (!buf_finish(&signer->for_file, &lines, err) || !open_file(signer->path, &fd, err))
        return false;
    if ((ends_in_mid_line(fd) && !io_write_all(fd, STR("\n"), err)) ||
        !io_write_all(fd, lines, err))
        return fail_context(err, "%s", signer->path);
    if (fdatasync(fd) != 0)
        return fail_errno(err, "cannot flush %s", signer->path);
    buf_clear(&signer->for_file);
    return true;
}

/* A series has one key, and so one partition. */
static bool send_to_topic(const struct service *service, struct error *err)
{
    struct checkpoint_signer *signer = service->signer;
    if (signer->for_topic.len == 0)
        return true;
    const struct kafka_name topic = kafka_name(service->config, "checkpoints", STR(""));
    struct str rest, line;
    if (!buf_finish(&signer->for_topic, &rest, err) ||
        (!signer->producer && !kafka_producer_new(service->config, &signer->producer, err)) ||
        !kafka_find_topic(signer->producer, topic.text, err))
        return false;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * BACKLOG_BYTES);
    struct kafka_message *messages = NULL;
    size_t count = 0;
    while (str_cut(rest, '\n', &line, &rest)) {
        if (!ARENA_PUSH(&arena, messages, count, err))
            return false;
        messages[count - 1] = (struct kafka_message){
            .topic = topic.text, .key = str_from(signer->series), .body = line};
    }
    if (!kafka_send(signer->producer, messages, count, err))
        return false;
    buf_clear(&signer->for_topic);
    return true;
}

static bool checkpoint(const struct service *service, struct error *err)
{
    if (!sign_checkpoint(service, err))
        return false;
    const bool in_file = append_to_file(service->signer, err);
    return send_to_topic(service, err) && in_file;
}

bool checkpoint_signer_witness(const struct service *service, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct stored_chain *ended = NULL;
    size_t count = 0;
    if (!txn_begin(service->store, &txn, err) || !audit_scan_take_ended(&txn, &ended, &count, err))
        return false;
    if (count == 0)
        return true;
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_open(&payload, "chains", '[');
    for (size_t i = 0; i < count; i++) /* a name that we cannot have given is for verify to find */
        if (str_is_name(ended[i].chain.id, "", sizeof(struct chain_end){0}.id))
            signed_record_put_end(&payload, ended[i].chain.id, &ended[i].end);
    json_close(&payload, ']');
    json_close(&payload, '}');
    return audit_add(&txn, WITNESS_EVENT, (struct audit_subject){0}, &payload, err) &&
           txn_commit(&txn, err);
}

/* Signing comes first, since it needs no database; and witnessing needs no Kafka. */
bool checkpoint_signer_run(const struct service *service, struct error *err)
{
    struct backoff backoff = {.task = "checkpoints"};
    while (program_pause(config_number(service->config, "checkpoint_interval"))) {
        const bool placed = checkpoint(service, err);
        backoff_after(&backoff, checkpoint_signer_witness(service, err) && placed, err);
    }
    return true;
}

void checkpoint_signer_finish(const struct service *service)
{
    struct error err = {0};
    if (!checkpoint(service, &err))
        log_error("the last checkpoint: %s", err.text);
}
