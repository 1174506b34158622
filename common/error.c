#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats aside first, since an argument or `suffix` may be err->text itself. An empty
 * suffix is left out. */
PRINTF(3, 0)
static void compose(struct error *err, const char *suffix, const char *format, va_list args)
{
    char text[sizeof err->text];
    int len = vsnprintf(text, sizeof text, format, args);
    if (len < 0)
        len = snprintf(text, sizeof text, "(an error that could not be formatted)");
    if (suffix[0] && (size_t)len < sizeof text)
        len += snprintf(text + len, sizeof text - (size_t)len, ": %s", suffix);

    if ((size_t)len >= sizeof text) {
        size_t end = sizeof text - sizeof "...";
        while (end > 0 && (text[end] & 0xC0) == 0x80)
            end--; /* not inside a UTF-8 character */
        memcpy(text + end, "...", sizeof "...");
    }
    memcpy(err->text, text, strlen(text) + 1);
}

void error_set(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
    err->kind = kind;
}

void error_set_errno(struct error *err, const char *format, ...)
{
    const int saved = errno;
    va_list args;
    va_start(args, format);
    compose(err, strerror(saved), format, args);
    va_end(args);
    err->kind = ERR_INTERNAL;
    errno = saved;
}

void error_add_context(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->text, format, args);
    va_end(args);
}
