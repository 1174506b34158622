#include "warden/cli/terminal.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"
#include "warden/approval/needs.h"
#include "warden/cli/preview_text.h"
#include "warden/memory/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

#define QUESTION_BYTES (64 * MIB)

/* A text of several lines goes below its label, each line behind a bar. */
static void add_text(struct buf *out, int depth, struct str text)
{
    const bool block = str_has(text, '\n');
    for (bool more = true; more;) {
        struct str line;
        more = str_cut(text, '\n', &line, &text);
        if (block)
            buf_printf(out, "\n%*s|", 2 * depth + 2, "");
        buf_add_byte(out, ' ');
        text_add_visible(out, line, TEXT_ONE_LINE);
    }
    buf_add_byte(out, '\n');
}

static void add_claim(struct buf *out, const char *label, struct str text)
{
    if (!text.len)
        return;
    buf_printf(out, "  %s:", label);
    add_text(out, 1, text);
}

// NOLINTNEXTLINE(misc-no-recursion): the JSON parser caps the depth
static void add_members(struct buf *out, int depth, const struct json *object)
{
    JSON_EACH (member, object) {
        buf_printf(out, "%*s", 2 * depth, "");
        text_add_visible(out, member->key, TEXT_ONE_LINE);
        buf_add_byte(out, ':');
        if (member->type == JSON_STRING) {
            add_text(out, depth, member->text);
        } else if (member->type == JSON_OBJECT) {
            buf_add_byte(out, '\n');
            add_members(out, depth + 1, member);
        } else {
            CLEANUP(buf_release) struct buf json = buf_with_limit(QUESTION_BYTES);
            json_put_value(&json, NULL, member);
            add_text(out, depth, (struct str){json.ptr, json.len});
            if (json.state != BUF_OK)
                out->state = json.state;
        }
    }
}

static void add_origin(struct buf *out, const struct json *origin)
{
    buf_add_text(out, origin ? "\nWhere this may come from:\n" : "");
    JSON_EACH (item, origin) {
        CLEANUP(buf_release) struct buf line = buf_with_limit(QUESTION_BYTES);
        origin_describe(&line, item);
        buf_add_text(out, "  ");
        text_add_visible(out, (struct str){line.ptr, line.len}, TEXT_ONE_LINE);
        buf_add_byte(out, '\n');
    }
}

static bool show(int terminal, const struct request *request, const struct decision *decision,
                 const struct json *preview, const struct json *origin, struct arena *arena,
                 struct error *err)
{
    const struct json *action = NULL;
    if (!json_parse(arena, decision->action.json, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    CLEANUP(buf_release) struct buf out = buf_with_limit(QUESTION_BYTES);
    if (request->justification.len || request->source_log_line.len)
        buf_add_text(&out, "\nThe agent says (nobody has checked this):\n");
    add_claim(&out, "justification", request->justification);
    add_claim(&out, "source log line", request->source_log_line);
    buf_add_text(&out, "\nThis action needs approval:\n");
    add_members(&out, 1, action);
    for (size_t i = 0; i < decision->need_count; i++) {
        buf_add_byte(&out, '\n');
        add_claim(&out, "rule", decision->needs[i].rule);
        add_claim(&out, "reason", decision->needs[i].reason);
        add_claim(&out, "meant for the group", decision->needs[i].group);
    }
    add_origin(&out, origin);
    preview_text_add(&out, preview);
    buf_add_text(&out, "\nApprove? [y/N] ");
    struct str question;
    return buf_finish(&out, &question, err) && io_write_all(terminal, question, err);
}

static enum terminal_answer read_answer(int terminal, int64_t deadline)
{
    char line[16];
    size_t len = 0;
    for (char byte = 0; byte != '\n' && byte != '\r';) {
        const int64_t left = deadline - clock_steady();
        if (left <= 0)
            return TERMINAL_TOO_LATE;
        if (poll(&(struct pollfd){terminal, POLLIN, 0}, 1, (int)MIN(left, MINUTE_MS)) <= 0)
            continue;
        if (TEMP_FAILURE_RETRY(read(terminal, &byte, 1)) != 1)
            return TERMINAL_NO;
        if (len < sizeof line)
            line[len++] = byte;
    }
    const struct str answer = str_trim((struct str){line, len});
    return len < sizeof line && (str_is_caseless(answer, "y") || str_is_caseless(answer, "yes"))
               ? TERMINAL_YES
               : TERMINAL_NO;
}

static int open_terminal(void)
{
    return open("/dev/tty", O_RDWR | O_CLOEXEC);
}

bool terminal_is_there(void)
{
    CLEANUP(closep) const int terminal = open_terminal();
    return terminal >= 0;
}

enum terminal_answer terminal_ask(const struct request *request, const struct decision *decision,
                                  const struct json *preview, const struct json *origin,
                                  struct arena *arena)
{
    struct error ignored;
    CLEANUP(closep) const int terminal = open_terminal();
    /* What was typed before the question is no answer to it. */
    if (terminal < 0 || tcflush(terminal, TCIFLUSH) < 0 ||
        !show(terminal, request, decision, preview, origin, arena, &ignored))
        return TERMINAL_ABSENT;
    return read_answer(terminal, clock_steady() + needs_wait_ms(decision));
}
