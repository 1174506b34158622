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

struct question {
    struct str justification, source_log_line;
    const struct json *action, *needs, *preview, *changes, *origin;
    int64_t wait_ms;
};

/* The claims come first, so that long ones cannot push the action off the screen. */
static bool show(int terminal, const struct question *question, struct arena *arena,
                 struct error *err)
{
    const struct json *action = question->action, *changes = question->changes;
    CLEANUP(buf_release) struct buf out = buf_with_limit(TERMINAL_VIEW_BYTES);
    terminal_view_add_claims(&out, question->justification, question->source_log_line);
    buf_add_text(&out, "\nThis action needs approval\n");
    terminal_view_add_value(&out, STR("agent"), json_get_string(action, "agent"));
    terminal_view_add_value(&out, STR("tool_name"), json_get_string(action, "tool"));
    terminal_view_add_value(&out, STR("session_id"), json_get_string(action, "session"));
    if (!terminal_view_add_action(&out, arena, action, err))
        return false;
    terminal_view_add_needs(&out, question->needs);
    terminal_view_add_origin(&out, question->origin);
    terminal_view_add_preview(&out, question->preview);
    /* The summary comes last too, so that a long diff cannot push it off the screen. */
    if (!terminal_view_add_changes(&out, arena, changes, action, CHANGES_WHOLE, err) ||
        (json_first(json_get(changes, "files") ?: json_get(changes, "tables")) &&
         !terminal_view_add_changes(&out, arena, changes, action, CHANGES_SUMMARY, err)))
        return false;
    buf_add_text(&out, "\nApprove? [y/N] ");
    struct str text;
    return buf_finish(&out, &text, err) && io_write_all(terminal, text, err);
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

bool terminal_is_enough(const struct decision *decision)
{
    for (size_t i = 0; i < decision->need_count; i++)
        if (decision->needs[i].count > 1 || decision->needs[i].web_only)
            return false;
    return true;
}

const char *terminal_reason(enum terminal_answer answer)
{
    static const char *const reasons[] = {
        [TERMINAL_ABSENT] = "This needs approval, and there is no terminal to ask on.",
        [TERMINAL_NOT_ENOUGH] =
            "This needs approval by several people or on the web page, which takes a server.",
        [TERMINAL_NO] = "The person at the terminal said no.",
        [TERMINAL_TOO_LATE] = "Nobody answered in time.",
        [TERMINAL_YES] = "The person at the terminal approved it.",
    };
    return reasons[answer];
}

static enum terminal_answer ask(const struct question *question, struct arena *arena)
{
    struct error ignored;
    CLEANUP(closep) const int terminal = open_terminal();
    /* What was typed before the question is no answer to it. */
    if (terminal < 0 || tcflush(terminal, TCIFLUSH) < 0 ||
        !show(terminal, question, arena, &ignored))
        return TERMINAL_ABSENT;
    return read_answer(terminal, clock_monotonic_ms() + question->wait_ms);
}

enum terminal_answer terminal_ask(const struct request *request, const struct decision *decision,
                                  const struct json *preview, const struct json *changes,
                                  const struct json *origin, struct arena *arena)
{
    struct question question = {request->justification,
                                request->source_log_line,
                                .preview = preview,
                                changes,
                                origin,
                                approval_needs_wait_ms(decision)};
    struct error ignored;
    if (!terminal_is_enough(decision))
        return TERMINAL_NOT_ENOUGH;
    return json_parse(arena, decision->action.json, JSON_MESSAGE_DEPTH, &question.action,
                      &ignored) &&
                   parse_needs(arena, decision, &question.needs, &ignored)
               ? ask(&question, arena)
               : TERMINAL_ABSENT;
}

enum terminal_answer terminal_ask_stored(const struct json *request, struct arena *arena)
{
    int64_t expires_at = 0;
    if (!clock_parse(json_get_string(request, "expires_at"), &expires_at, &(struct error){0}))
        return TERMINAL_ABSENT;
    const struct question question = {json_get_string(request, "justification"),
                                      json_get_string(request, "source_log_line"),
                                      json_get(request, "action"),
                                      json_get(request, "needs"),
                                      json_get(request, "preview"),
                                      json_get(request, "changes"),
                                      request,
                                      expires_at - clock_now()};
    return ask(&question, arena);
}
