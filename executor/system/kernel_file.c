#include "executor/system/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool kernel_file_write(int folder, const char *name, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    const int len = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    REQUIRE(len >= 0 && (size_t)len < sizeof text);

    CLEANUP(closep) const int fd = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && TEMP_FAILURE_RETRY(write(fd, text, (size_t)len)) == len;
}

struct kernel_file kernel_file_read(int folder, const char *name)
{
    CLEANUP(closep) const int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? (struct kernel_file){""} : kernel_file_get(fd);
}

bool kernel_file_set(int fd, int64_t number)
{
    char text[24];
    const int len = snprintf(text, sizeof text, "%" PRId64, number);
    return TEMP_FAILURE_RETRY(write(fd, text, (size_t)len)) == len;
}

struct kernel_file kernel_file_get(int fd)
{
    struct kernel_file file;
    const ssize_t len = pread(fd, file.text, sizeof file.text - 1, 0);
    file.text[len < 0 ? 0 : len] = '\0';
    return file;
}

int64_t kernel_file_number(const struct kernel_file *file, const char *key)
{
    const size_t len = strlen(key);
    for (const char *at = file->text; (at = strstr(at, key)); at += len)
        if ((at == file->text || at[-1] == '\n') && (at[len] == ' ' || at[len] == '\t'))
            return strtoll(at + len, NULL, 10);
    return 0;
}
