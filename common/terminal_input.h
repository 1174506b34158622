/* terminal_input - what a person types, on its way into a job of the kind `terminal`.
 *
 * The job's standard input is a sequence of these. Each has the window's size, so one with no
 * bytes says that the size has changed.
 */
#pragma once
#include <stdint.h>

struct terminal_input {
    uint16_t rows, columns, len;
    char bytes[250];
};
