#include "warden/present/scripts.h"
#include "common/regex.h"
#include "common/text.h"

#include <pthread.h>

#define FOREIGN_LETTER \
    "[^\\P{L}\\p{Lm}\\x{B5}\\p{Latin}\\p{Han}\\p{Hiragana}\\p{Katakana}\\p{Bopomofo}\\p{Hangul}]"
#define HAS(class) "(?=.*?" class ")"

static struct arena arena;
static const struct regex *mixed;

static void compile(void)
{
    struct error err = {0};
    arena = arena_with_limit(MIB);
    if (!regex_new(&arena,
                   STR("(?:" HAS("\\p{Latin}") HAS(FOREIGN_LETTER) "|" HAS("\\p{sc:Greek}")
                           HAS("\\p{sc:Cyrillic}") ").*"),
                   REGEX_WHOLE, &mixed, &err))
        mixed = NULL;
}

static bool is_mixed(struct str name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, compile);
    struct error err = {0};
    bool matched = false;
    if (!text_is_utf8(name))
        return false; /* it is shown with U+FFFD */
    return !mixed || !regex_match(mixed, name, &matched, &err) || matched;
}

struct str scripts_find_mixed(struct str text)
{
    size_t start = 0;
    bool is_ascii = true;
    for (size_t i = 0; i <= text.len; i++) {
        const bool is_high = i < text.len && (unsigned char)text.ptr[i] >= 0x80;
        is_ascii &= !is_high;
        if (is_high || str_is_name(str_slice(text, i, i + 1), "._@-", 1))
            continue;
        if (!is_ascii && is_mixed(str_slice(text, start, i)))
            return str_slice(text, start, i);
        start = i + 1;
        is_ascii = true;
    }
    return (struct str){0};
}
