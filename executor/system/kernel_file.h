/* kernel_file - the small text files through which the kernel is set and read, in /proc and
 * cgroups.
 *
 * Errors:  false or empty text, with errno set.
 */
#pragma once
#include "common/base.h"

struct kernel_file {
    char text[4096];
};

/* In one write, as the kernel wants it. `folder` is a descriptor or AT_FDCWD. */
bool kernel_file_write(int folder, const char *name, const char *format, ...) PRINTF(3, 4);
struct kernel_file kernel_file_read(int folder, const char *name);
/* The same for one that is open. It can be read again and again. */
MUST_CHECK bool kernel_file_set(int fd, int64_t number);
struct kernel_file kernel_file_get(int fd);
/* The number on the line that starts with `key` and a blank, or 0. */
int64_t kernel_file_number(const struct kernel_file *file, const char *key);
