#include "common/sql/parse.h"

#include "common/text.h"

#include <pg_query.h>
#include <pthread.h>
#include <signal.h>

/* libpg_query recurses without a check, by some 128 bytes for each "+1" of "1+1+1...". It also uses
 * up a key for thread-local data in every thread that calls it. So one thread, with a stack that no
 * text can exhaust, does all parsing. */
#define STACK_BYTES (512 * SQL_MAX_BYTES)

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER; /* held by a caller for its whole call */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the rest */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool is_started;
static const char *question; /* NULL once it is answered */
static PgQueryParseResult answer;

static void *serve(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!question)
            pthread_cond_wait(&changed, &lock);
        answer = pg_query_parse(TAKE(question));
        pthread_cond_signal(&changed);
    }
    return unused;
}

static bool start_parser(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = pthread_attr_setstacksize(&attributes, STACK_BYTES) == 0 &&
                         pthread_create(&thread, &attributes, serve, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static bool ask_parser(const char *text, PgQueryParseResult *out)
{
    pthread_mutex_lock(&turn);
    pthread_mutex_lock(&lock);
    const bool runs = is_started = is_started || start_parser();
    if (runs) {
        question = text;
        pthread_cond_signal(&changed);
        while (question)
            pthread_cond_wait(&changed, &lock);
        *out = TAKE_LEAVING(answer, (PgQueryParseResult){0});
    }
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&turn);
    return runs;
}

static void release_result(PgQueryParseResult *result)
{
    pg_query_free_parse_result(*result);
}

bool sql_parse(struct arena *arena, struct str text, const struct json **out, struct error *err)
{
    *out = NULL;
    if (text.len > SQL_MAX_BYTES)
        return fail(err, ERR_INVALID, "is longer than %zu KiB; send less at a time",
                    SQL_MAX_BYTES / KIB);
    if (str_has(text, '\0') || !text_is_utf8(text))
        return fail(err, ERR_INVALID, "must be UTF-8 text with no NUL");
    if (!arena_copy(arena, text, &text, err))
        return false;
    CLEANUP(release_result) PgQueryParseResult result = {0};
    if (!ask_parser(text.ptr, &result))
        return fail(err, ERR_RETRY, "cannot start a thread to parse SQL");
    if (result.error) {
        const struct str message = text_prefix(str_from(result.error->message), 300);
        return result.error->cursorpos > 0
                   ? fail(err, ERR_INVALID, "is no valid SQL: %.*s, at position %d",
                          STR_ARG(message), result.error->cursorpos)
                   : fail(err, ERR_INVALID, "is no valid SQL: %.*s", STR_ARG(message));
    }
    const struct json *root = NULL;
    if (!json_parse(arena, str_from(result.parse_tree), SQL_TREE_DEPTH, &root, err))
        return err->kind == ERR_INVALID &&
               fail(err, ERR_INVALID, "is nested too deeply, or too complex; simplify it");
    *out = json_first(json_get(root, "stmts")) ? json_get(root, "stmts") : NULL;
    return true;
}

struct str sql_string(const struct json *node)
{
    return json_get_string(json_get(node, "String"), "sval");
}

const struct json *sql_from_end(const struct json *list, size_t places)
{
    size_t left = list ? list->count : 0;
    JSON_EACH (item, list)
        if (--left == places)
            return item;
    return NULL;
}

void sql_add_array_item(struct buf *out, struct str text)
{
    buf_add_byte(out, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '"' || text.ptr[i] == '\\')
            buf_add_byte(out, '\\');
        buf_add_byte(out, text.ptr[i]);
    }
    buf_add_byte(out, '"');
}
