#include "warden/audit/verify_report.h"
#include "common/text.h"

#include <stdio.h>

enum { NAME_BYTES = 200, IGNORED_SHOWN = 10 };

static void print_line(const char *sentence)
{
    text_print(str_from(sentence), TEXT_ONE_LINE);
    putchar('\n');
}

void verify_report_fault(struct verify_report *report, const char *what, struct str name,
                         const char *format, ...)
{
    char sentence[1024];
    const int start = snprintf(sentence, sizeof sentence, "%s %.*s: ", what,
                               STR_ARG(str_slice(name, 0, NAME_BYTES)));
    va_list args;
    va_start(args, format);
    vsnprintf(sentence + start, sizeof sentence - (size_t)start, format, args);
    va_end(args);
    report->faults++;
    print_line(sentence);
}

void verify_report_ignored(struct verify_report *report, const char *where, const char *why)
{
    if (report->ignored++ >= IGNORED_SHOWN || report->is_silent)
        return;
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "Ignored %s: %s", where, why);
    print_line(sentence);
}
