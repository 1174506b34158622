/* git_id - the SHA-1 names of git's objects. */
#pragma once
#include "executor/staging/git_view.h"

enum { GIT_ID_BYTES = 20, GIT_ID_DIGITS = 40 };
enum { GIT_MODE_TREE = 0040000, GIT_MODE_SUBMODULE = 0160000 };

struct git_id {
    unsigned char bytes[GIT_ID_BYTES];
};

struct git_hex {
    char text[GIT_ID_DIGITS + 1];
};

/* `type` is "blob", "tree", "commit" or "tag". */
struct git_id git_id_of(const char *type, struct str content);
struct git_id git_id_from(const char *bytes);
bool git_id_equal(struct git_id a, struct git_id b);
bool git_id_is_zero(struct git_id id);
struct git_hex git_id_hex(struct git_id id);
/* Exactly 40 digits, in lower case. */
MUST_CHECK bool git_id_parse(struct str hex, struct git_id *out);
/* The mode and id that git would record for a file or link. False if it cannot be read. */
MUST_CHECK bool git_id_of_path(struct git_view view, struct str path, uint32_t *mode,
                               struct git_id *id);
/* Whether a tree or an index may have an entry of this name. */
bool git_is_entry_name(struct str name);
/* Big-endian, as in all of git's files. */
uint32_t git_number(const char *bytes);
