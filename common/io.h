/* io - whole reads and writes, and the places of files. Errors name the file and the cause. */
#pragma once
#include "common/arena.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

MUST_CHECK bool io_write_all(int fd, struct str bytes, struct error *err);
/* Appends up to the end of input. ERR_INVALID if that is more than the buffer's cap. */
MUST_CHECK bool io_read_all(int fd, struct buf *out, struct error *err);
/* A NUL follows the bytes. */
MUST_CHECK bool io_read_file(struct arena *arena, const char *path, size_t limit, struct str *out,
                             struct error *err);

enum io_existing { IO_KEEP_EXISTING, IO_REPLACE };
/* The file appears whole and durable, or not at all. IO_KEEP_EXISTING fails if there is one. */
MUST_CHECK bool io_write_file(const char *path, struct str bytes, mode_t mode,
                              enum io_existing existing, struct error *err);

/* Creates the folder and those above it, as far as they are missing. */
MUST_CHECK bool io_make_folders(const char *path, mode_t mode, struct error *err);
/* Of `name` in the user's folder for what warden keeps between commands, if there is one. */
MUST_CHECK bool io_state_path(const char *name, char path[static PATH_MAX]);

/* `path` if it is absolute, or else that path from the folder that holds `file`. */
MUST_CHECK bool io_beside(struct arena *arena, const char *file, struct str path, struct str *out,
                          struct error *err);
/* The path of another of our programs, which are installed side by side. */
MUST_CHECK bool io_sibling_program(struct arena *arena, const char *name, struct str *out,
                                   struct error *err);

/* Reads the next line that is not blank into `line`, without its end or a byte order mark.
 * A line over the buffer's cap is read to its end, and shows at buf_finish().
 * False at the end of input; the caller checks ferror(). */
bool io_next_line(FILE *in, struct buf *line);
