/* unit - cmocka, and a check that names the table row that failed. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* ours is in common/error.h */

#include "common/error.h"

#define EXPECT(condition, ...)         \
    do {                               \
        if (!(condition)) {            \
            print_error(__VA_ARGS__);  \
            print_error("\n");         \
            _fail(__FILE__, __LINE__); \
            __builtin_abort();         \
        }                              \
    } while (0)

/* For a call that takes &err and has to succeed. */
#define EXPECT_OK(call) EXPECT(call, "%s: %s", #call, err.text)

#define TEST(name) static void name(__attribute__((unused)) void **state)
