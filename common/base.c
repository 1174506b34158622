#include "common/base.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void require_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s: %s:%d: broken invariant: %s\n", program_invocation_short_name, file, line,
            condition);
    abort();
}

void freep(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

void closep(const int *fd)
{
    const int saved = errno;
    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
