#include "common/embedded.h"

struct str embedded_content(const struct embedded_file *file)
{
    return (struct str){file->start, (uintptr_t)file->end - (uintptr_t)file->start};
}

struct str embedded_find(struct str path)
{
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (str_is(path, file->path))
            return embedded_content(file);
    return (struct str){0};
}
