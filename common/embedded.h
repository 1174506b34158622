/* embedded - files of the source tree that the build puts into the binary.
 *
 * The Makefile's EMBEDDED lists them. A NUL follows each one's content.
 */
#pragma once
#include "common/str.h"

struct embedded_file {
    const char *path; /* from the top of the tree */
    const char *start, *end;
};

extern const struct embedded_file embedded_files[]; /* sorted by path; ended by a zeroed one */

struct str embedded_content(const struct embedded_file *file);
struct str embedded_find(struct str path); /* the zeroed str if there is none */
