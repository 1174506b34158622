/* fuse_server - answer a guest's FUSE requests from a folder of ours: how a job gets its mounts.
 *
 * Nothing here permits or refuses. It runs in the guest proxy, which the host's kernel lets do
 * exactly what a job of the `container` level could, and passes on what the kernel says.
 *
 * Trust:   requests are hostile. Each is taken apart and checked before fuse_ops.h carries it out.
 * Errors:  go to the guest, as its errno.
 */
#pragma once
#include "executor/sandbox/microvm/inode_table.h"
#include "executor/sandbox/microvm/protocol.h"

/* Returns the answer, which lies in `room`: empty for a request that has none. With no `inodes`,
 * every request fails. */
struct str fuse_server_answer(struct inode_table *inodes, struct str request,
                              char room[FRAME_MAX_BYTES]);
