#include "executor/sandbox/microvm/inode_table.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MAX_NODES = 1 << 18, MAX_HELD = 4096, MAX_DEPTH = 1024 };

/* With the mount, since one folder may be there twice and writable only once. */
struct identity {
    uint64_t mount, device, inode, type;
};

struct node {
    struct identity identity; /* first, so that it serves as a key */
    uint64_t id, parent, mentions;
    char *name;
};

struct inode_table {
    int root;
    void *by_identity; /* a tree of tsearch() */
    struct node *by_id[MAX_NODES];
    uint32_t unused[MAX_NODES]; /* ids that were given back */
    size_t unused_count, next_id;
    struct {
        uint64_t node, locker;
    } held[MAX_HELD]; /* by descriptor */
};

static int compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct identity));
}

static bool identify(int folder, const char *name, struct identity *out)
{
    struct statx status;
    if (statx(folder, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW,
              STATX_TYPE | STATX_INO | STATX_MNT_ID, &status) < 0)
        return false;
    *out = (struct identity){status.stx_mnt_id, makedev(status.stx_dev_major, status.stx_dev_minor),
                             status.stx_ino, status.stx_mode & S_IFMT};
    return true;
}

static struct node *by_id(const struct inode_table *inodes, uint64_t id)
{
    return id < MAX_NODES ? inodes->by_id[id] : NULL;
}

static struct node *by_identity(const struct inode_table *inodes, const struct identity *identity)
{
    struct node **found = tfind(identity, &inodes->by_identity, compare);
    return found ? *found : NULL;
}

struct inode_table *inode_table_new(int root)
{
    struct inode_table *inodes = calloc(1, sizeof *inodes);
    if (inodes) {
        inodes->root = root;
        inodes->next_id = INODE_TABLE_ROOT + 1;
    }
    return inodes;
}

static void node_free(void *node)
{
    free(((struct node *)node)->name);
    free(node);
}

void inode_table_free(struct inode_table *inodes)
{
    for (uint64_t number = 0; number < MAX_HELD; number++)
        inode_table_release(inodes, number);
    tdestroy(inodes->by_identity, node_free);
    free(inodes);
}

static struct node *add(struct inode_table *inodes, const struct identity *identity)
{
    errno = ENOMEM;
    CLEANUP(freep)
    struct node *node =
        inodes->unused_count || inodes->next_id < MAX_NODES ? calloc(1, sizeof *node) : NULL;
    if (!node)
        return NULL;
    node->identity = *identity;
    if (!tsearch(node, &inodes->by_identity, compare))
        return NULL;
    node->id = inodes->unused_count ? inodes->unused[--inodes->unused_count] : inodes->next_id++;
    inodes->by_id[node->id] = node;
    return TAKE(node);
}

/* Takes the name. */
static void place(struct node *node, uint64_t parent, char *name)
{
    free(node->name);
    node->name = name;
    node->parent = parent;
}

uint64_t inode_table_mention(struct inode_table *inodes, uint64_t parent, const char *name, int fd)
{
    struct identity identity;
    CLEANUP(freep) char *copy = strdup(name);
    if (!copy || !identify(fd, "", &identity))
        return 0;
    struct node *node = by_identity(inodes, &identity);
    if (!node && !(node = add(inodes, &identity)))
        return 0;
    place(node, parent, TAKE(copy));
    node->mentions++;
    return node->id;
}

void inode_table_forget(struct inode_table *inodes, uint64_t id, uint64_t mentions)
{
    struct node *node = by_id(inodes, id);
    if (!node)
        return;
    if (mentions < node->mentions) {
        node->mentions -= mentions;
        return;
    }
    tdelete(node, &inodes->by_identity, compare);
    inodes->by_id[id] = NULL;
    inodes->unused[inodes->unused_count++] = (uint32_t)id;
    node_free(node);
}

void inode_table_moved(struct inode_table *inodes, uint64_t parent, int folder, const char *name)
{
    struct identity identity;
    struct node *node = identify(folder, name, &identity) ? by_identity(inodes, &identity) : NULL;
    char *copy = node ? strdup(name) : NULL;
    if (copy)
        place(node, parent, copy);
}

/* Opens whatever is now where the node was last seen. */
static int walk(const struct inode_table *inodes, uint64_t id)
{
    const char *names[MAX_DEPTH];
    size_t depth = 0;
    for (const struct node *node; id != INODE_TABLE_ROOT; id = node->parent) {
        errno = ESTALE;
        if (!(node = by_id(inodes, id)) || depth == MAX_DEPTH)
            return -1;
        names[depth++] = node->name;
    }
    int fd = fcntl(inodes->root, F_DUPFD_CLOEXEC, 0);
    while (fd >= 0 && depth > 0) {
        CLEANUP(closep) const int folder = fd;
        fd = openat(folder, names[--depth], O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd;
}

static bool is_node(const struct node *node, int fd)
{
    struct identity identity;
    return node && identify(fd, "", &identity) && compare(&identity, node) == 0;
}

int inode_table_find(const struct inode_table *inodes, uint64_t id)
{
    const struct node *node = by_id(inodes, id);
    CLEANUP(closep) int fd = walk(inodes, id);
    if (fd >= 0 && (id == INODE_TABLE_ROOT || is_node(node, fd)))
        return TAKE_FD(fd);
    const int cause = fd >= 0 || errno == ENOENT || errno == ENOTDIR ? ESTALE : errno;
    for (int held = 0; node && held < MAX_HELD; held++)
        if (inodes->held[held].node == id && is_node(node, held))
            return fcntl(held, F_DUPFD_CLOEXEC, 0);
    errno = cause;
    return -1;
}

bool inode_table_hold(struct inode_table *inodes, uint64_t id, int fd)
{
    errno = EMFILE;
    if (fd < MAX_HELD)
        inodes->held[fd].node = id;
    return fd < MAX_HELD;
}

int inode_table_held(const struct inode_table *inodes, uint64_t number)
{
    return number < MAX_HELD && inodes->held[number].node ? (int)number : -1;
}

void inode_table_release(struct inode_table *inodes, uint64_t number)
{
    if (inode_table_held(inodes, number) < 0)
        return;
    close((int)number);
    inodes->held[number].node = inodes->held[number].locker = 0;
}

uint64_t *inode_table_locker(struct inode_table *inodes, int fd)
{
    return &inodes->held[fd].locker;
}
