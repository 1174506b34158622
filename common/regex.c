#include "common/regex.h"
#include "common/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* Enough for a repeated group to cross the largest request. The stack is only reserved. */
#define MATCH_LIMIT 4000000
#define STACK_BYTES (16 * MIB)

struct regex {
    pcre2_code *code;
    /* What every match starts with. Among thousands of patterns, comparing it spares most of them
     * from fetching their machine code into the processor's cache. */
    char start[22];
    unsigned char start_len;
    bool start_is_all; /* only ".*" follows it */
};

/* What a thread needs to match, made at its first match and freed when it ends. */
struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
};

static pthread_key_t matcher_key;

static void matcher_free(void *pointer)
{
    struct matcher *matcher = pointer;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
    free(matcher);
}

static void make_matcher_key(void)
{
    REQUIRE(pthread_key_create(&matcher_key, matcher_free) == 0);
}

static struct matcher *own_matcher(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_matcher_key);
    struct matcher *matcher = pthread_getspecific(matcher_key);
    if (matcher)
        return matcher;
    matcher = malloc(sizeof *matcher);
    if (!matcher)
        return NULL;
    *matcher = (struct matcher){pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL),
                                pcre2_jit_stack_create(32 * KIB, STACK_BYTES, NULL)};
    if (!matcher->data || !matcher->context || !matcher->stack ||
        pthread_setspecific(matcher_key, matcher) != 0) {
        matcher_free(matcher);
        return NULL;
    }
    pcre2_set_match_limit(matcher->context, MATCH_LIMIT);
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    return matcher;
}

static bool fail_pcre(struct error *err, int code)
{
    PCRE2_UCHAR reason[256] = "unknown error";
    pcre2_get_error_message(code, reason, sizeof reason);
    return fail(err, ERR_INVALID, "%s", (const char *)reason);
}

static void code_free(void *code)
{
    pcre2_code_free(code);
}

/* The plain characters that it opens with, but for the last if a quantifier may follow that. */
static void note_start(struct regex *pattern, struct str source)
{
    size_t len = 0;
    while (len < source.len && len < sizeof pattern->start &&
           str_is_name(str_slice(source, len, len + 1), "_-/:@=", 1))
        len++;
    if (len == 0 || str_has(source, '|'))
        return;
    pattern->start_is_all = str_is(str_skip(source, len), ".*");
    pattern->start_len = (unsigned char)(pattern->start_is_all ? len : len - 1);
    memcpy(pattern->start, source.ptr, pattern->start_len);
}

struct str regex_start(const struct regex *pattern)
{
    return (struct str){pattern->start, pattern->start_len};
}

bool regex_new(struct arena *arena, struct str source, enum regex_mode mode,
               const struct regex **out, struct error *err)
{
    /* Anchored by flags: a written "$" would let a last newline through. */
    static const uint32_t of_mode[] = {
        [REGEX_WHOLE] = PCRE2_DOTALL | PCRE2_ANCHORED | PCRE2_ENDANCHORED,
        [REGEX_ANYWHERE] = PCRE2_DOTALL | PCRE2_MULTILINE,
        [REGEX_MASK] = PCRE2_USE_OFFSET_LIMIT | PCRE2_MULTILINE,
        [REGEX_ECMA] = PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_ALT_BSUX |
                       PCRE2_MATCH_UNSET_BACKREF,
    };
    const uint32_t flags = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | of_mode[mode];
    struct regex *pattern = ARENA_NEW(arena, struct regex, 1, err);
    if (!pattern)
        return false;
    int code = 0;
    size_t at = 0;
    pattern->code = pcre2_compile((PCRE2_SPTR)(source.len ? source.ptr : ""), source.len, flags,
                                  &code, &at, NULL);
    if (!pattern->code) {
        fail_pcre(err, code);
        return fail_context(err, "bad regular expression at character %zu", at + 1);
    }
    if (!arena_own(arena, code_free, pattern->code, err))
        return false;

    if (mode == REGEX_WHOLE)
        note_start(pattern, source);

    /* The interpreter can take seconds over a large subject without reaching any limit. */
    code = pattern->start_is_all ? 0 : pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    if (code != 0) {
        fail_pcre(err, code);
        return fail_context(err, "the regular expression cannot be compiled to machine code");
    }
    *out = pattern;
    return true;
}

static bool find(const struct regex *pattern, struct str subject, size_t from, size_t last_start,
                 uint32_t options, struct str *found, struct error *err)
{
    *found = (struct str){0};
    const struct matcher *matcher = own_matcher();
    if (!matcher)
        return fail(err, ERR_RETRY, "out of memory");
    if (subject.len == 0)
        subject = STR("");
    pcre2_set_offset_limit(matcher->context, last_start);
    const int code = pcre2_match(pattern->code, (PCRE2_SPTR)subject.ptr, subject.len, from, options,
                                 matcher->data, matcher->context);
    if (code == PCRE2_ERROR_NOMATCH)
        return true;
    if (code < 0) {
        fail_pcre(err, code);
        return fail_context(err, "a regular expression could not be evaluated");
    }
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(matcher->data);
    *found = str_slice(subject, span[0], span[1]);
    return true;
}

bool regex_find_before(const struct regex *pattern, struct str subject, size_t from, size_t stop,
                       struct str *found, struct error *err)
{
    REQUIRE(from < stop);
    return find(pattern, subject, from, stop - 1, PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, found, err);
}

bool regex_match(const struct regex *pattern, struct str subject, bool *matched, struct error *err)
{
    *matched = str_starts(subject, regex_start(pattern));
    if ((!*matched || pattern->start_is_all) && text_is_utf8(subject))
        return true;
    struct str found = {0};
    const bool ok = find(pattern, subject, 0, PCRE2_UNSET, 0, &found, err);
    *matched = found.ptr != NULL;
    return ok;
}
