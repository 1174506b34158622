#include "warden/cli/local/terminal.h"

#include "common/clock.h"
#include "common/io.h"
#include "warden/cli/local/terminal_view.h"
#include "warden/request/approval_needs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>

static bool parse_needs(struct arena *arena, const struct decision *decision,
                        const struct json **out, struct error *err)
{
    struct str text;
    return approval_needs_write(arena, decision, &text, err) &&
           json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

/* The claims come first, so that long ones cannot push the action off the screen. */
static bool show(int terminal, const struct request *request, const struct decision *decision,
                 const struct json *preview, const struct json *changes, const struct json *origin,
                 struct arena *arena, struct error *err)
{
    const struct json *action = NULL, *needs = NULL;
    if (!json_parse(arena, decision->action.json, JSON_MESSAGE_DEPTH, &action, err) ||
        !parse_needs(arena, decision, &needs, err))
        return false;
    CLEANUP(buf_release) struct buf out = buf_with_limit(TERMINAL_VIEW_BYTES);
    terminal_view_add_claims(&out, request->justification, request->source_log_line);
    buf_add_text(&out, "\nThis action needs approval\n");
    terminal_view_add_value(&out, STR("agent"), json_get_string(action, "agent"));
    terminal_view_add_value(&out, STR("tool_name"), json_get_string(action, "tool"));
    terminal_view_add_value(&out, STR("session_id"), json_get_string(action, "session"));
    if (!terminal_view_add_action(&out, arena, action, err))
        return false;
    terminal_view_add_needs(&out, needs);
    terminal_view_add_origin(&out, origin);
    terminal_view_add_preview(&out, preview);
    /* The summary comes last too, so that a long diff cannot push it off the screen. */
    if (!terminal_view_add_changes(&out, arena, changes, action, CHANGES_WHOLE, err) ||
        (json_first(json_get(changes, "files") ?: json_get(changes, "tables")) &&
         !terminal_view_add_changes(&out, arena, changes, action, CHANGES_SUMMARY, err)))
        return false;
    buf_add_text(&out, "\nApprove? [y/N] ");
    struct str question;
    return buf_finish(&out, &question, err) && io_write_all(terminal, question, err);
}

static enum terminal_answer read_answer(int terminal, int64_t deadline)
{
    char line[16];
    size_t len = 0;
    for (char byte = 0; byte != '\n' && byte != '\r';) {
        const int64_t left = deadline - clock_monotonic_ms();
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
                                  const struct json *preview, const struct json *changes,
                                  const struct json *origin, struct arena *arena)
{
    struct error ignored;
    CLEANUP(closep) const int terminal = open_terminal();
    /* What was typed before the question is no answer to it. */
    if (terminal < 0 || tcflush(terminal, TCIFLUSH) < 0 ||
        !show(terminal, request, decision, preview, changes, origin, arena, &ignored))
        return TERMINAL_ABSENT;
    return read_answer(terminal, clock_monotonic_ms() + approval_needs_wait_ms(decision));
}
