#include "warden/model/mask.h"
#include "common/json.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { PIECE_BYTES = 8, WORD_BYTES = 4, MAX_DECODINGS = 4 };
#define SCRATCH_BYTES (256 * MIB)
#define MASKED_BYTES (48 * MIB)

/* Members whose text is ours or the operator's, */
#define OWN_KEYS                                                                               \
    "about account action actor agent alert_id at barred decided_by door due_at expires_at "   \
    "given_on grant group id isolation key kind language layers limit marks mode parent pool " \
    "request_id rule rule_set rules seen_at session session_id side_job stage status tool "    \
    "tool_name topic verdict when"
/* those that would give a value away in another form, */
#define TELLING_KEYS "digest sha256 base64 body_base64 stdout_base64 data blob"
/* and those inside which the keys and the numbers are not ours. */
#define DATA_KEYS "parameters arguments body headers env connections"

struct mask {
    struct arena arena;
    uint64_t *pieces; /* sorted: every run of PIECE_BYTES of a value, or all of a shorter one */
    size_t count;
    unsigned lengths; /* a bit for each that occurs */
};

static void mask_release(struct mask *mask)
{
    arena_release(&mask->arena);
}

/* A text in lower case, decoded some number of times. Byte i came from origins[i] onwards. */
struct form {
    char *bytes;
    uint32_t *origins; /* one more than there are bytes */
    size_t len;
};

static bool form_begin(struct arena *arena, struct str text, struct form *form, struct error *err)
{
    *form = (struct form){ARENA_NEW(arena, char, text.len, err),
                          ARENA_NEW(arena, uint32_t, text.len + 1, err), text.len};
    if (!form->bytes || !form->origins)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        form->bytes[i] = (char)tolower((unsigned char)text.ptr[i]);
        form->origins[i + 1] = (uint32_t)i + 1;
    }
    return true;
}

static bool read_hex(struct str text, const char *prefix, size_t digits, uint32_t *out)
{
    if (!str_starts(text, str_from(prefix)) || text.len < strlen(prefix) + digits)
        return false;
    *out = 0;
    for (const char *c = text.ptr + strlen(prefix); digits--; c++) {
        if (!isxdigit((unsigned char)*c))
            return false;
        *out = *out << 4 | (uint32_t)(*c <= '9' ? *c - '0' : *c - 'a' + 10);
    }
    return true;
}

/* Decodes what `rest` starts with, and returns how much of it that took. */
static size_t decode_one(struct str rest, char out[static 4], size_t *len)
{
    static const char escapes[] = "bfnrt", meanings[] = "\b\f\n\r\t";
    uint32_t code = 0, low = 0;
    *len = 1;
    if (read_hex(rest, "\\u", 4, &code)) {
        const bool is_pair = code >> 10 == 0xD800 >> 10 &&
                             read_hex(str_skip(rest, 6), "\\u", 4, &low) &&
                             low >> 10 == 0xDC00 >> 10;
        *len = text_encode(is_pair ? 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF)) : code, out);
        return is_pair ? 12 : 6;
    }
    if (read_hex(rest, "%", 2, &code)) {
        out[0] = (char)code;
        return 3;
    }
    if (rest.ptr[0] == '\\' && rest.len > 1) {
        const char *known = memchr(escapes, rest.ptr[1], sizeof escapes - 1);
        out[0] = *(known ? &meanings[known - escapes] : &rest.ptr[1]);
        return 2;
    }
    out[0] = (char)(rest.ptr[0] == '+' ? ' ' : rest.ptr[0]);
    return 1;
}

/* Once more, in place. False if that changed nothing. */
static bool form_decode(struct form *form)
{
    size_t to = 0;
    bool changed = false;
    for (size_t from = 0, used = 0; from < form->len; from += used) {
        char decoded[4];
        size_t len = 0;
        used = decode_one((struct str){form->bytes + from, form->len - from}, decoded, &len);
        changed = changed || used > 1 || decoded[0] != form->bytes[from];
        const uint32_t origin = form->origins[from];
        for (size_t i = 0; i < len; i++, to++) {
            form->bytes[to] = (char)tolower((unsigned char)decoded[i]);
            form->origins[to] = origin;
        }
    }
    form->origins[to] = form->origins[form->len];
    form->len = to;
    return changed;
}

static uint64_t piece_of(const char *bytes, size_t len)
{
    char piece[PIECE_BYTES] = {[PIECE_BYTES - 1] = (char)len};
    uint64_t number = 0;
    memcpy(piece, bytes, len);
    memcpy(&number, piece, sizeof number);
    return number;
}

static int compare_pieces(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* A value that looks encoded is decoded along with the text around it, so each form counts. */
static bool learn(struct mask *mask, struct str value, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    struct form form;
    if (!form_begin(&scratch, value, &form, err))
        return false;
    int decodings = 0;
    do {
        const size_t len = MIN(form.len, PIECE_BYTES);
        mask->lengths |= 1U << len;
        for (size_t i = 0; len && i + len <= form.len; i++)
            mask->pieces[mask->count++] = piece_of(form.bytes + i, len);
    } while (decodings++ < MAX_DECODINGS && form_decode(&form));
    return true;
}

static bool mask_begin(struct mask *mask, struct str sensitive, struct error *err)
{
    const struct json *values = NULL;
    mask->arena = arena_with_limit(SCRATCH_BYTES);
    mask->pieces = ARENA_NEW(&mask->arena, uint64_t, sensitive.len * (1 + MAX_DECODINGS), err);
    if (!mask->pieces || !json_parse(&mask->arena, sensitive, 1, &values, err))
        return false;
    JSON_EACH (value, values)
        if (!learn(mask, value->text, err))
            return false;
    qsort(mask->pieces, mask->count, sizeof *mask->pieces, compare_pieces);
    return true;
}

/* Whether a word or a number goes on across the place before this byte. */
static bool is_joined(const struct form *form, size_t at)
{
    if (at == 0 || at == form->len)
        return false;
    const unsigned char a = (unsigned char)form->bytes[at - 1], b = (unsigned char)form->bytes[at];
    return (isalpha(a) && isalpha(b)) || (isdigit(a) && isdigit(b));
}

static void mark(const struct mask *mask, const struct form *form, bool inside_words, bool *hidden)
{
    for (size_t len = 1; len <= PIECE_BYTES; len++) {
        for (size_t i = 0; mask->lengths >> len & 1 && i + len <= form->len; i++) {
            if (len < WORD_BYTES && !inside_words &&
                (is_joined(form, i) || is_joined(form, i + len)))
                continue;
            const uint64_t piece = piece_of(form->bytes + i, len);
            if (bsearch(&piece, mask->pieces, mask->count, sizeof piece, compare_pieces))
                memset(hidden + form->origins[i], true, form->origins[i + len] - form->origins[i]);
        }
    }
}

/* A character goes whole, or stays whole. */
static void add_rest(struct buf *out, struct str text, const bool *hidden)
{
    bool was_hidden = false;
    for (size_t i = 0, len = 0; i < text.len; i += len) {
        uint32_t character = 0;
        len = text_decode(str_skip(text, i), &character) ?: 1;
        const bool hides = memchr(hidden + i, true, len);
        if (!hides)
            buf_add(out, str_slice(text, i, i + len));
        else if (!was_hidden)
            buf_add_text(out, MASK);
        was_hidden = hides;
    }
}

static bool add_masked(const struct mask *mask, struct buf *out, struct str text, bool inside_words,
                       struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    bool *hidden = ARENA_NEW(&scratch, bool, text.len, err);
    struct form form;
    if (!hidden || !form_begin(&scratch, text, &form, err))
        return false;
    int decodings = 0;
    do
        mark(mask, &form, inside_words, hidden);
    while (decodings++ < MAX_DECODINGS && form_decode(&form));
    add_rest(out, text, hidden);
    return true;
}

bool mask_text(struct arena *arena, struct str sensitive, struct str *text, struct error *err)
{
    if (sensitive.len == 0 || text->len == 0)
        return true;
    CLEANUP(mask_release) struct mask mask = {0};
    CLEANUP(buf_release) struct buf out = buf_with_limit(MASKED_BYTES);
    return mask_begin(&mask, sensitive, err) && add_masked(&mask, &out, *text, false, err) &&
           arena_copy_buf(arena, &out, text, err);
}

/* Where in the JSON a value stands. */
struct place {
    struct str key; /* of the member that it is, or is an item of */
    bool in_data;
    bool in_template; /* where a value may have been joined to the outbox messages around it */
};

static bool put_scalar(const struct mask *mask, struct buf *out, const struct json *value,
                       struct place place, struct error *err)
{
    const bool is_ours =
        !place.in_data && (value->type != JSON_STRING || str_is_among(place.key, OWN_KEYS));
    if (is_ours || value->type == JSON_NULL) {
        json_put_value(out, NULL, value);
        return true;
    }
    if (!place.in_data && str_is_among(place.key, TELLING_KEYS)) {
        json_put_text(out, NULL, str_is(place.key, "digest") ? MASKED_DIGEST : MASK);
        return true;
    }
    const struct str plain =
        value->type == JSON_BOOL ? str_from(value->truth ? "true" : "false") : value->text;
    CLEANUP(buf_release) struct buf masked = buf_with_limit(MASKED_BYTES);
    struct str text = {0};
    if (!add_masked(mask, &masked, plain, place.in_template, err) ||
        !buf_finish(&masked, &text, err))
        return false;
    if (str_equal(text, plain))
        json_put_value(out, NULL, value);
    else
        json_put_string(out, NULL, text);
    return true;
}

/* A tool's own JSON may have a value in any key too, so it is masked as one text. */
static bool put_as_text(const struct mask *mask, struct buf *out, const struct json *value,
                        struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MASKED_BYTES);
    struct json text = {.type = JSON_STRING};
    json_put_value(&json, NULL, value);
    return buf_finish(&json, &text.text, err) &&
           put_scalar(mask, out, &text, (struct place){.in_data = true}, err);
}

/* The keys of a map are data too. A masked one gets its number, so that no two become equal. */
static bool put_data_key(const struct mask *mask, struct buf *out, struct str key, size_t number,
                         struct error *err)
{
    CLEANUP(buf_release) struct buf masked = buf_with_limit(MASKED_BYTES);
    if (!add_masked(mask, &masked, key, false, err) || !buf_finish(&masked, &key, err))
        return false;
    if (str_find(key, STR(MASK)) < key.len)
        buf_printf(&masked, " %zu", number);
    if (!buf_finish(&masked, &key, err))
        return false;
    json_put_key(out, key);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static bool put_masked(const struct mask *mask, struct buf *out, const struct json *value,
                       struct place place, struct error *err)
{
    const bool is_object = value->type == JSON_OBJECT;
    if (!place.in_data && str_is(place.key, "structured"))
        return put_as_text(mask, out, value, err);
    if (!is_object && value->type != JSON_ARRAY)
        return put_scalar(mask, out, value, place, err);
    json_open(out, NULL, is_object ? '{' : '[');
    size_t number = 0;
    JSON_EACH (item, value) {
        struct place inner = place;
        if (is_object) {
            if (!place.in_data)
                json_put_key(out, item->key);
            else if (!put_data_key(mask, out, item->key, ++number, err))
                return false;
            inner.key = item->key;
            inner.in_template |= !place.in_data && str_is_among(item->key, "run sandbox");
            inner.in_data |= str_is_among(item->key, DATA_KEYS);
        }
        if (!put_masked(mask, out, item, inner, err))
            return false;
    }
    json_close(out, is_object ? '}' : ']');
    return true;
}

static bool mask_tree(struct arena *arena, struct str sensitive, struct str *json,
                      struct place place, struct error *err)
{
    if (sensitive.len == 0 || json->len == 0)
        return true;
    CLEANUP(mask_release) struct mask mask = {0};
    CLEANUP(buf_release) struct buf out = buf_with_limit(MASKED_BYTES);
    const struct json *tree = NULL;
    return mask_begin(&mask, sensitive, err) &&
           json_parse(&mask.arena, *json, 2 * JSON_MESSAGE_DEPTH, &tree, err) &&
           put_masked(&mask, &out, tree, place, err) && arena_copy_buf(arena, &out, json, err);
}

bool mask_json(struct arena *arena, struct str sensitive, struct str *json, struct error *err)
{
    return mask_tree(arena, sensitive, json, (struct place){0}, err);
}

bool mask_parameters(struct arena *arena, struct str sensitive, struct str *json, struct error *err)
{
    return mask_tree(arena, sensitive, json, (struct place){.in_data = true}, err);
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static void put_without(struct buf *out, const struct json *object, const char *keys)
{
    json_open(out, NULL, '{');
    JSON_EACH (member, object) {
        json_put_key(out, member->key);
        if (str_is_among(member->key, keys))
            json_put_text(out, NULL, MASK);
        else if (member->type == JSON_OBJECT)
            put_without(out, member, keys);
        else
            json_put_value(out, NULL, member);
    }
    json_close(out, '}');
}

bool mask_members(struct arena *arena, const char *keys, struct str *json, struct error *err)
{
    if (!keys)
        return true;
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(SCRATCH_BYTES);
    CLEANUP(buf_release) struct buf out = buf_with_limit(MASKED_BYTES);
    const struct json *tree = NULL;
    if (!json_parse(&scratch, *json, 2 * JSON_MESSAGE_DEPTH, &tree, err))
        return false;
    put_without(&out, tree, keys);
    return arena_copy_buf(arena, &out, json, err);
}

bool mask_join(struct arena *arena, struct str more, struct str *sensitive, struct error *err)
{
    if (sensitive->len == 0)
        *sensitive = more;
    return more.len == 0 || str_equal(more, *sensitive) ||
           arena_printf(arena, sensitive, err, "%.*s,%.*s",
                        STR_ARG(str_slice(more, 0, more.len - 1)),
                        STR_ARG(str_skip(*sensitive, 1)));
}
