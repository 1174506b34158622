#include "executor/file_tool/diff_input.h"

#include "executor/filter/filter.h"

#include <stdlib.h>

struct secret_value {
    struct str text;
    size_t index; /* in the order of both sides */
};

static int compare(const void *left, const void *right)
{
    const struct secret_value *a = left, *b = right;
    const int order = str_compare(a->text, b->text);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Gives equal values the same number, which tells only where the first of them stands. */
static size_t *number_values(struct arena *arena, struct secret_value *values, size_t count,
                             struct error *err)
{
    size_t *numbers = ARENA_NEW(arena, size_t, count, err);
    if (!numbers || !count)
        return numbers;
    qsort(values, count, sizeof *values, compare);
    for (size_t i = 0, first = 0; i < count; i++) {
        first = str_equal(values[i].text, values[first].text) ? first : i;
        numbers[values[i].index] = values[first].index + 1;
    }
    return numbers;
}

/* On each of its lines, which keeps the numbers of those after it right. */
static void add_mask(struct buf *out, struct str value, size_t number)
{
    for (struct str line; value.len;) {
        const bool ends_line = str_cut(value, '\n', &line, &value);
        buf_add_text(out, FILTER_MASK);
        if (number)
            buf_printf(out, " (value %zu)", number);
        buf_add_text(out, ends_line ? "\n" : "");
    }
}

bool diff_input_write(struct arena *arena, const struct marked sides[static 2],
                      struct buf out[static 2], struct error *err)
{
    struct secret_value *values = NULL;
    size_t count = 0, old_count = 0;
    bool needs_numbers = false;
    struct str run;
    for (size_t i = 0; i < 2; i++) {
        old_count = count;
        needs_numbers |= str_find(sides[i].bytes, STR(FILTER_MASK)) < sides[i].bytes.len;
        for (struct marked rest = sides[i]; rest.bytes.len;) {
            if (!marked_take_run(&rest, &run))
                continue;
            struct secret_value *value = ARENA_PUSH(arena, values, count, err);
            if (!value)
                return false;
            *value = (struct secret_value){run, count - 1};
        }
    }
    const size_t *numbers = number_values(arena, values, count, err);
    if (!numbers)
        return false;
    needs_numbers |= old_count && count > old_count && count != 2 * old_count;
    for (size_t i = 0; count == 2 * old_count && i < old_count; i++)
        needs_numbers |= numbers[i] != numbers[old_count + i];

    for (size_t i = 0; i < 2; i++)
        for (struct marked rest = sides[i]; rest.bytes.len;) {
            if (!marked_take_run(&rest, &run)) {
                marked_add_spelled(&out[i], run);
                continue;
            }
            add_mask(&out[i], run, needs_numbers ? *numbers : 0);
            numbers++;
        }
    return true;
}
