#include "warden/cli/cell/record.h"

#include "common/io.h"
#include "common/log.h"
#include "warden/policy/cell_spec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>

#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define RECORD_FILE "run.json"

static const struct {
    const char *key;
    size_t offset;
} texts[] = {
    {"session", offsetof(struct record, session)},
    {"agent", offsetof(struct record, agent)},
    {"folder", offsetof(struct record, folder)},
    {"program", offsetof(struct record, program)},
    {"rules", offsetof(struct record, rules)},
    {"request_id", offsetof(struct record, request_id)},
    {"findings", offsetof(struct record, findings)},
    {"applied", offsetof(struct record, applied)},
};

static struct str *text_in(const struct record *record, size_t index)
{
    return (struct str *)((const char *)record + texts[index].offset);
}

static bool open_store(struct arena *arena, struct str *out, struct error *err)
{
    char path[PATH_MAX];
    struct str layers;
    if (!io_state_path("cells", path))
        return fail(err, ERR_INVALID, "there is no folder to keep changes in; set HOME");
    return arena_copy(arena, str_from(path), out, err) &&
           arena_printf(arena, &layers, err, "%s/.layers", path) &&
           io_make_folders(path, 0700, err) &&
           ((setenv("WARDEN_EXECUTOR_WORKSPACES", layers.ptr, 1) == 0 &&
             setenv("WARDEN_EXECUTOR_WORKSPACES_PER_AGENT", "100000", 1) == 0) ||
            fail_errno(err, "cannot use %s", layers.ptr));
}

/* Sets errno. */
static bool take_lock(struct record *record)
{
    record->lock = open(record->path.ptr, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return record->lock >= 0 && flock(record->lock, LOCK_EX | LOCK_NB) == 0;
}

void record_release(struct record *record)
{
    close(TAKE_FD(record->lock));
}

static bool read_record(struct arena *arena, struct record *record, struct error *err)
{
    struct str file, text;
    const struct json *json = NULL;
    if (!arena_printf(arena, &file, err, "%s/" RECORD_FILE, record->path.ptr) ||
        !io_read_file(arena, file.ptr, MIB, &text, err))
        return false;
    if (!json_parse(arena, text, JSON_MESSAGE_DEPTH, &json, err))
        return fail_context(err, "%s", file.ptr);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        *text_in(record, i) = json_get_string(json, texts[i].key);
    record->terms = json_get(json, "terms");
    return (json_get_int(json, "started_at", &record->started_at) && record->session.len &&
            json_get_int(json, "expires_at", &record->expires_at) && record->agent.len &&
            record->folder.len) ||
           fail(err, ERR_INVALID, "%s is not the record of a run", file.ptr);
}

static int by_start(const void *a, const void *b)
{
    const int64_t first = ((const struct record *)a)->started_at,
                  second = ((const struct record *)b)->started_at;
    return (first > second) - (first < second);
}

static int is_session(const struct dirent *entry)
{
    return str_starts(str_from(entry->d_name), STR(CELL_SESSION_PREFIX));
}

/* One that cannot be read is left alone, and does not keep the others from being used. */
static bool add_record(struct arena *arena, struct str store, const char *name,
                       struct record **records, size_t *count, struct error *err)
{
    struct record record = RECORD_NONE;
    struct error why = {0};
    if (!arena_printf(arena, &record.path, err, "%s/%s", store.ptr, name))
        return false;
    record.is_busy = !take_lock(&record);
    const bool is_sound = read_record(arena, &record, &why);
    const bool has_expired =
        !record.is_busy && record.expires_at && record.expires_at < clock_now();
    if (!is_sound && !record.is_busy)
        log_warning("%s", why.text);
    if (is_sound && has_expired)
        record_remove(&record);
    record_release(&record);
    if (!is_sound || has_expired)
        return true;
    struct record *added = ARENA_PUSH(arena, *records, *count, err);
    if (added)
        *added = record;
    return added;
}

bool record_list(struct arena *arena, struct record **out, size_t *count, struct error *err)
{
    struct str store;
    struct dirent **entries = NULL;
    *out = NULL;
    *count = 0;
    if (!open_store(arena, &store, err))
        return false;
    const int found = scandir(store.ptr, &entries, is_session, NULL);
    bool done = found >= 0 || fail_errno(err, "cannot list %s", store.ptr);
    for (int i = 0; i < found; i++) {
        done = done && add_record(arena, store, entries[i]->d_name, out, count, err);
        free(entries[i]);
    }
    free(entries);
    if (*count)
        qsort(*out, *count, sizeof **out, by_start);
    return done;
}

bool record_take(struct arena *arena, const char *name, struct record *out, struct error *err)
{
    struct record *records = NULL;
    size_t count = 0, matches = 0;
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    const bool means_last = !name || str_is(str_from(name), "last");
    if (!record_list(arena, &records, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (means_last ? !str_equal(records[i].folder, str_from(here))
                       : !str_starts(records[i].session, str_from(name)))
            continue;
        *out = records[i];
        matches++;
    }
    if (!matches && means_last)
        return fail(err, ERR_INVALID, "no run in this folder is kept; see `warden changes list`");
    if (!means_last && matches != 1)
        return fail(err, ERR_INVALID, "%s run is called %s; see `warden changes list`",
                    matches ? "more than one" : "no", name);
    if (!take_lock(out))
        return errno == EWOULDBLOCK
                   ? fail(err, ERR_RETRY, "%s is still running, or being reviewed; end that first",
                          out->session.ptr)
                   : fail_errno(err, "cannot open %s", out->path.ptr);
    return read_record(arena, out, err);
}

bool record_begin(struct arena *arena, struct record *record, struct error *err)
{
    struct record *others = NULL;
    struct str store;
    record->started_at = clock_now();
    return record_list(arena, &others, &(size_t){0}, err) && /* which removes what has expired */
           open_store(arena, &store, err) &&
           arena_printf(arena, &record->path, err, "%s/%s", store.ptr, record->session.ptr) &&
           ((mkdir(record->path.ptr, 0700) == 0 && take_lock(record)) ||
            fail_errno(err, "cannot make %s", record->path.ptr));
}

bool record_save(const struct record *record, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        json_put_optional(&json, texts[i].key, *text_in(record, i));
    json_put_int(&json, "started_at", record->started_at);
    json_put_int(&json, "expires_at", record->expires_at);
    json_put_value(&json, "terms", record->terms);
    json_close(&json, '}');
    struct str file, text;
    return arena_printf(&arena, &file, err, "%s/" RECORD_FILE, record->path.ptr) &&
           buf_finish(&json, &text, err) && io_write_file(file.ptr, text, 0600, IO_REPLACE, err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* No job ever writes in it. */
void record_remove(const struct record *record)
{
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is, without FTW_CHDIR
    if (nftw(record->path.ptr, remove_entry, 16, FTW_DEPTH | FTW_PHYS) < 0)
        log_warning("cannot remove %s", record->path.ptr);
}
