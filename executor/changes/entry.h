/* entry - what one path in a folder is: its type, mode and content.
 *
 * Trust:   the folder is hostile and may change meanwhile. No link is followed, no mount is
 *          crossed, and nothing is opened but a plain file or a folder.
 * Errors:  -1 or false, with errno set.
 */
#pragma once
#include "common/digest.h"

#include <sys/stat.h>

#define ENTRY_NO_OWNER ((uid_t)-1)

struct entry {
    mode_t mode;          /* with the type; 0 if there is nothing */
    uid_t owner;          /* or ENTRY_NO_OWNER: that of what it replaces, or else of its folder */
    gid_t group;          /* counts only with an owner */
    int64_t size;         /* of the content: a file's bytes or a link's target */
    struct digest digest; /* of the content */
};

/* In type, permissions and content. */
bool entry_equal(const struct entry *a, const struct entry *b);

/* Opens a path beneath the folder. With O_PATH, a link at its end gives the link itself. */
int entry_find(int folder, const char *path, int flags);
/* Whether that failed because the path leads through a link, a file or a mount, or to nothing. */
bool entry_is_unreachable(int problem);
/* A plain file for reading, even one of ours whose mode forbids that. */
int entry_open(int folder, const char *path);

/* Takes a piece of content. False, with errno set, ends the reading. */
typedef bool entry_sink(void *context, struct str bytes);
entry_sink entry_to_fd;  /* the context points to a descriptor */
entry_sink entry_to_buf; /* the context is a struct buf, which fails by itself at its limit */

/* A missing path is an entry too. The sink, which may be NULL, gets what the digest is of. */
MUST_CHECK bool entry_read(int folder, const char *path, entry_sink *sink, void *context,
                           struct entry *out);
/* The same for what an O_PATH descriptor names. */
MUST_CHECK bool entry_read_found(int handle, entry_sink *sink, void *context, struct entry *out);
/* The same for content that is stored in `fd` at this offset. EBADMSG if it is not the entry's. */
MUST_CHECK bool entry_read_stored(const struct entry *entry, int fd, int64_t offset,
                                  entry_sink *sink, void *context);

/* Appends a name with \xNN for each byte of a hidden character, a backslash or what is no UTF-8. */
void entry_add_name(struct buf *out, struct str name);
