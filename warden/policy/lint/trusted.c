/* Fields that are declared trusted, though outsiders usually choose them. */
#include "warden/policy/lint/lint.h"
#include "warden/policy/tool.h"

#include <ctype.h>

#define OUTSIDERS                                                                               \
    "sender senders from author authors participant participants attendee attendees organizer " \
    "organiser owner owners creator reporter requester replyto cc shared"

/* By its words, so that "senderEmail" and "author.name" count too. */
static bool names_outsider(struct str path)
{
    char word[16];
    size_t len = 0;
    if (str_find(path, STR("reply_to")) < path.len)
        return true;
    for (size_t i = 0; i <= path.len; i++) {
        const int c = i < path.len ? (unsigned char)path.ptr[i] : 0;
        if (!isalpha(c) || (isupper(c) && i > 0 && islower((unsigned char)path.ptr[i - 1]))) {
            if (len > 0 && str_is_among((struct str){word, len}, OUTSIDERS))
                return true;
            len = 0;
        }
        if (isalpha(c) && len < sizeof word)
            word[len++] = (char)tolower(c);
    }
    return false;
}

static bool is_on_output(const struct trusted_field *field)
{
    return field->test_count > 0 && !field->tests[0].is_on_request;
}

bool lint_trusted(struct lint *lint, const struct tool *tool, const struct node *declaration,
                  struct error *err)
{
    (void)declaration;
    for (size_t i = 0; i < tool->trusted.count; i++) {
        const struct trusted_field *field = &tool->trusted.items[i];
        const bool is_all = str_is_among(field->path, ". *") && field->test_count == 0 &&
                            str_list_has(tool->marks, STR(MARK_UNTRUSTED));
        if (is_all && !lint_warn(lint, field->node, "trusts-outsiders", err,
                                 "%.*s is marked untrusted, and yet all of its output is trusted; "
                                 "name the fields that no outsider can write",
                                 STR_ARG(tool->name)))
            return false;
        if (names_outsider(field->path) && !is_on_output(field) &&
            !lint_warn(lint, field->node, "trusts-outsiders", err,
                       "\"%.*s\" of %.*s is trusted, but whoever sends, invites or shares chooses "
                       "it; remove it, or add a \"when\" that only your own records meet",
                       STR_ARG(field->path), STR_ARG(tool->name)))
            return false;
    }
    return true;
}
