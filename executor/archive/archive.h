/* archive - a tree of files as one stream: how inputs reach a job's /work, and how that comes back
 * from a virtual machine. Release 0.1.0 stored workspaces in this form.
 *
 * The stream is ARCHIVE_MAGIC and the entries of a folder. Each entry is a header, its name, and
 * then a file's bytes, a link's target or a folder's entries. ARCHIVE_END closes each folder.
 *
 * Trust:   a tree is hostile, and may change while it is read. No link is followed, and nothing but
 *          plain files and folders is opened; FIFOs, sockets and devices are left out. No error
 *          quotes a name from a job's tree.
 * Errors:  ERR_INVALID for a tree that is too big or too deep.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#define ARCHIVE_MAGIC "warden-files-1\n"
enum { ARCHIVE_MAX_DEPTH = 64 };

enum archive_type { ARCHIVE_END = 1, ARCHIVE_FILE, ARCHIVE_FOLDER, ARCHIVE_LINK };

struct archive_header { /* little-endian */
    uint8_t type, name_len;
    uint16_t mode;
    uint32_t nanoseconds; /* with `seconds`: when it last changed */
    uint64_t seconds, size;
};

struct archive {
    int fd;
    /* What is left. A file counts as it will once unpacked: holes filled, in whole pages, and once
     * for each of its names. */
    int64_t bytes, entries;
    bool full; /* that is why the last call failed */
};

/* Starts an archive in the empty file `fd`, for a job whose limit `disk` is this. */
MUST_CHECK bool archive_begin(int fd, int64_t disk, struct archive *out, struct error *err);
/* `path` is relative and plain. Its folders are made as needed. */
MUST_CHECK bool archive_add_text(struct archive *archive, struct str path, struct str text,
                                 struct error *err);
/* Copies the file or folder at `host`, a path with no link in it. Its owner may write the copy.
 * `left_out` has paths from that folder, sorted by str_compare(). */
MUST_CHECK bool archive_add_host(struct archive *archive, struct str path, const char *host,
                                 struct str_list left_out, struct error *err);
/* Copies what is in the /work of a job that has ended, and may change modes there to read it. */
MUST_CHECK bool archive_add_work(struct archive *archive, int work, struct error *err);
/* Ends the stream, and goes back to its start unless it is a pipe. */
MUST_CHECK bool archive_finish(struct archive *archive, struct error *err);

/* Adds an archive's entries to a folder, in place of files and links of the same names.
 * Uses nothing but libc, since the launcher calls it. */
MUST_CHECK bool archive_unpack(int fd, int folder, struct error *err);
