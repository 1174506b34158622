/* check_csv FILE - says whether a CSV file from a stranger is fit to be imported or opened.
 *
 * It has to follow RFC 4180 (a lone LF may end a row), have rows of one length and no control
 * character, and no field may start like a formula. Nothing of the file is quoted in the answer.
 */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *read_field(FILE *in, int *end)
{
    int c = getc(in);
    const bool quoted = c == '"';
    bool signed_number = false;
    if (quoted)
        c = getc(in);
    for (bool first = true;; first = false, c = getc(in)) {
        if (quoted && c == EOF)
            return "a quote is never closed";
        if (quoted ? c == '"' && (c = getc(in)) != '"' : c == EOF || (c && strchr(",\r\n", c)))
            break;
        if (c == '"' && !quoted)
            return "a quote inside a field that is not quoted";
        if ((c < ' ' && c != '\t' && c != '\r' && c != '\n') || c == 0x7F)
            return "a control character";
        if (first ? strchr("=@\t\r", c) != NULL : signed_number && !strchr("0123456789.", c))
            return "a spreadsheet would take a field for a formula";
        signed_number = first ? c == '+' || c == '-' : signed_number;
    }
    if (c == '\r' && (c = getc(in)) != '\n')
        return "a CR with no LF";
    *end = c;
    return c == ',' || c == '\n' || c == EOF ? NULL : "text follows a closing quote";
}

int main(int argc, char **argv)
{
    FILE *in = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!in) {
        fputs("usage: check_csv FILE, which has to be readable\n", stderr);
        return 2;
    }
    size_t rows = 0, width = 0;
    for (int next; (next = getc(in)) != EOF && ungetc(next, in) != EOF;) {
        size_t fields = 0;
        rows++;
        for (int end = ','; end == ','; fields++) {
            const char *fault = read_field(in, &end);
            if (fault) {
                printf("row %zu: %s\n", rows, fault);
                return 1;
            }
        }
        if (rows > 1 && fields != width) {
            printf("row %zu: %zu fields, but the first row has %zu\n", rows, fields, width);
            return 1;
        }
        width = fields;
    }
    printf("valid: %zu rows of %zu fields\n", rows, width);
    return 0;
}
