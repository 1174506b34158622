#include "common/doctor_output.h"
#include "common/text.h"

#include <stdio.h>

enum { INDENT = 23, WIDTH = 100 };

/* Goes on from the column INDENT, and breaks lines at spaces outside `commands`. */
static void print_wrapped(struct str text)
{
    size_t column = INDENT;
    while (text.len > 0) {
        size_t len = 0;
        for (bool quoted = false; len < text.len && (quoted || text.ptr[len] != ' '); len++)
            quoted ^= text.ptr[len] == '`';
        if (column > INDENT && column + 1 + len > WIDTH)
            column = (size_t)printf("\n%*s", INDENT, "") - 1;
        else if (column > INDENT)
            column += (size_t)printf(" ");
        text_print(str_slice(text, 0, len), TEXT_ONE_LINE);
        column += len;
        text = str_skip(text, len + 1);
    }
    putchar('\n');
}

void doctor_output_row(const char *name, const char *state, const char *text)
{
    printf("%-12s%-*s", name, INDENT - 12, state);
    print_wrapped(str_from(text));
}

void doctor_output_detail(const char *name, const char *state, const char *text)
{
    printf("  %-10s%-*s", name, INDENT - 12, state);
    print_wrapped(str_from(text));
}
