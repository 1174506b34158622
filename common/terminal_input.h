/* terminal_input - what a person types, on its way into a job of the kind `terminal`.
 *
 * The job's standard input is a sequence of these. One with no bytes gives the window's size, as
 * the first does.
 */
#pragma once
#include <stdint.h>

struct terminal_input {
    uint16_t rows, columns, len;
    char bytes[250];
};
