#include "warden/policy/hint.h"

#include "common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { QUOTED_MAX_BYTES = 64, LIST_ENDS_AFTER = 600 };

PRINTF(2, 3) static void add(struct hint *hint, const char *format, ...)
{
    const size_t len = strlen(hint->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(hint->text + len, sizeof hint->text - len, format, arguments);
    va_end(arguments);
}

struct hint hint_unknown(struct str name, const char *what, struct str_list known)
{
    struct hint hint = {""};
    const struct str shown = text_prefix(name, QUOTED_MAX_BYTES);
    const bool is_cut = shown.len < name.len || str_has(shown, '\0');
    add(&hint, "\"%.*s%s\"", STR_ARG(shown), is_cut ? "..." : "");

    const struct str closest = str_closest(shown, known);
    if (closest.len > 0)
        add(&hint, " (did you mean \"%.*s\"?)", STR_ARG(closest));
    add(&hint, known.count > 0 ? "; its %ss are: " : "; it has no %ss at all", what);
    for (size_t i = 0; i < known.count; i++) {
        if (strlen(hint.text) > LIST_ENDS_AFTER) {
            add(&hint, " and %zu more", known.count - i);
            break;
        }
        add(&hint, "%s%.*s", i > 0 ? ", " : "", STR_ARG(known.items[i]));
    }
    return hint;
}
