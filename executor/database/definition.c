#include "executor/database/definition.h"

#include "common/text.h"

#include <ctype.h>
#include <string.h>

#define OPAQUE_COMMANDS                                                  \
    "analyse analyze checkpoint cluster copy do load reindex reset set " \
    "alter create drop grant revoke truncate"
#define BEFORE_COMMANDS "begin atomic then else loop"
#define OPERATOR_BYTES "+-*/<>=~!@#%^&|`?"
enum { NAME_MAX_BYTES = 63 };

struct token {
    enum { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_STRING, TOKEN_OPERATOR, TOKEN_MARK } kind;
    struct str text;
};

bool name_list_add(struct arena *arena, struct name_list *list, struct str name, struct error *err)
{
    struct str *added = ARENA_PUSH(arena, list->items, list->count, err);
    if (added)
        *added = name;
    return added != NULL;
}

static bool starts_word(char byte)
{
    return isalpha((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static size_t word_length(struct str text, bool takes_dollar)
{
    size_t len = 0;
    while (len < text.len && (starts_word(text.ptr[len]) || isdigit((unsigned char)text.ptr[len]) ||
                              (takes_dollar && text.ptr[len] == '$')))
        len++;
    return len;
}

static bool starts_comment(struct str text)
{
    return str_starts(text, STR("--")) || str_starts(text, STR("/*"));
}

static struct str skip_blanks(struct str text)
{
    bool in_line = false;
    for (size_t depth = 0, len = 1; text.len; text = str_skip(text, len)) {
        const bool opens = !in_line && str_starts(text, STR("/*"));
        const bool closes = depth && str_starts(text, STR("*/"));
        if (!in_line && !depth && !starts_comment(text) && !isspace((unsigned char)text.ptr[0]))
            break;
        in_line = in_line ? text.ptr[0] != '\n' && text.ptr[0] != '\r'
                          : !depth && str_starts(text, STR("--"));
        depth = depth + opens - closes;
        len = opens || closes ? 2 : 1;
    }
    return text;
}

/* Up to the closing quote. A string goes on if only blanks come before another. */
static size_t quoted_length(struct str text, bool has_escapes)
{
    for (size_t at = 1; at < text.len; at++) {
        if (has_escapes && text.ptr[at] == '\\') {
            at++;
        } else if (text.ptr[at] == text.ptr[0]) {
            const struct str after = str_skip(text, at + 1);
            const struct str rest = text.ptr[0] == '\'' ? skip_blanks(after) : after;
            if (!rest.len || rest.ptr[0] != text.ptr[0])
                return at + 1;
            at = text.len - rest.len;
        }
    }
    return text.len;
}

/* 0 unless it starts with $tag$. */
static size_t dollar_quoted_length(struct str text)
{
    const struct str tag = str_slice(text, 0, word_length(str_skip(text, 1), false) + 2);
    if (text.ptr[0] != '$' || tag.len < 2 || !str_ends(tag, STR("$")) ||
        isdigit((unsigned char)tag.ptr[1]))
        return 0;
    return 2 * tag.len + str_find(str_skip(text, tag.len), tag);
}

static size_t operator_length(struct str text)
{
    size_t len = 0;
    while (len < text.len && str_has(STR(OPERATOR_BYTES), text.ptr[len]) &&
           !starts_comment(str_skip(text, len)))
        len++;
    return len;
}

static struct token next_token(struct str *rest)
{
    const struct str text = skip_blanks(*rest);
    struct token token = {TOKEN_STRING, text};
    size_t len = 0;
    if (!text.len) {
        token.kind = TOKEN_END;
    } else if (str_is_caseless(str_slice(text, 0, 2), "e'")) {
        len = 1 + quoted_length(str_skip(text, 1), true);
    } else if (text.ptr[0] == '\'' || text.ptr[0] == '"') {
        token.kind = text.ptr[0] == '"' ? TOKEN_QUOTED : TOKEN_STRING;
        len = quoted_length(text, false);
    } else if (starts_word(text.ptr[0])) {
        token.kind = TOKEN_WORD;
        len = word_length(text, true);
    } else if (!(len = dollar_quoted_length(text))) {
        token.kind = operator_length(text) ? TOKEN_OPERATOR : TOKEN_MARK;
        len = operator_length(text) ?: 1;
    }
    token.text = str_slice(text, 0, len);
    *rest = str_skip(text, len);
    return token;
}

size_t definition_name_length(struct str text, size_t parts)
{
    struct str rest = text;
    for (size_t i = 1; i < 2 * parts; i++) {
        const struct str start = skip_blanks(rest);
        if (str_is_caseless(str_slice(start, 0, 3), "u&\""))
            return 0;
        if (str_starts(start, STR("*")))
            rest = str_skip(start, 1);
        else
            (void)next_token(&rest);
    }
    return text.len - rest.len;
}

/* Gives a name the form that it has in the catalogue. */
static bool fold(struct arena *arena, struct token *token, struct error *err)
{
    if (token->kind != TOKEN_WORD && token->kind != TOKEN_QUOTED)
        return true;
    const bool is_quoted = token->kind == TOKEN_QUOTED;
    const struct str text = str_slice(token->text, is_quoted, token->text.len - is_quoted);
    char *name = ARENA_NEW(arena, char, text.len + 1, err);
    size_t len = 0;
    for (size_t i = 0; name && i < text.len; i += text.ptr[i] == '"' ? 2 : 1)
        name[len++] = (char)(is_quoted ? text.ptr[i] : tolower((unsigned char)text.ptr[i]));
    token->text = text_prefix((struct str){name, len}, NAME_MAX_BYTES);
    return name != NULL;
}

static bool is_mark(struct token token, const char *marks)
{
    return token.kind == TOKEN_MARK && str_has(str_from(marks), token.text.ptr[0]);
}

static bool is_word(struct token token, const char *words)
{
    return token.kind == TOKEN_WORD && str_is_among(token.text, words);
}

/* A variable or a column may have a command's name, as in `THEN load END` or `cluster := 1`. */
static bool is_opaque(struct token before, struct token word, struct token after)
{
    if (is_word(word, "execute"))
        return !is_mark(before, ".");
    return is_word(word, OPAQUE_COMMANDS) &&
           (before.kind == TOKEN_END || is_mark(before, ";") || is_word(before, BEFORE_COMMANDS)) &&
           after.kind != TOKEN_OPERATOR && !is_mark(after, ":.[,") &&
           !is_word(after, "end else when");
}

/* In `a=-1` the operator ends before the sign. */
static bool add_operator(struct arena *arena, struct str text, struct mentions *out,
                         struct error *err)
{
    struct str shorter = text;
    while (str_ends(shorter, STR("+")) || str_ends(shorter, STR("-")))
        shorter.len--;
    return name_list_add(arena, &out->operators, text, err) &&
           (shorter.len == text.len || (name_list_add(arena, &out->operators, shorter, err) &&
                                        name_list_add(arena, &out->operators, STR("+"), err) &&
                                        name_list_add(arena, &out->operators, STR("-"), err)));
}

bool definition_scan(struct arena *arena, struct str text, bool is_body, struct mentions *out,
                     struct str *opaque, struct error *err)
{
    struct token before = {TOKEN_END, {0}}, token = before;
    *opaque = (struct str){0};
    do {
        struct token after = next_token(&text);
        if (!fold(arena, &after, err))
            return false;
        const bool is_name = token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED;
        if (is_opaque(before, token, after))
            *opaque = token.text;
        if (is_word(before, "u") && str_is(token.text, "&") && after.kind == TOKEN_QUOTED)
            *opaque = STR("U&\"\"");
        if ((is_name && !name_list_add(arena, &out->words, token.text, err)) ||
            (is_name && ((is_body && is_mark(before, ".")) || is_mark(after, "(")) &&
             !name_list_add(arena, &out->functions, token.text, err)) ||
            (token.kind == TOKEN_OPERATOR && !add_operator(arena, token.text, out, err)))
            return false;
        before = token;
        token = after;
    } while (token.kind != TOKEN_END);
    return true;
}
