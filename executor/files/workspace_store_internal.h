/* workspace_store_internal - what workspace_store.c lends to workspace.c. */
#pragma once
#include "executor/files/workspace_store.h"

enum { WORKSPACE_STORE_KEY_DIGITS = 15 }; /* in hex, so that it is a file offset */
#define WORKSPACE_STORE_DRAFT ".new"

/* Opens the folder and its `.id`, making what is missing. The caller closes both, always. */
MUST_CHECK bool workspace_store_open(const struct workspace_store *workspace_store, int *folder,
                                     int *lock, struct error *err);
/* Takes the lock that `key` starts with. False with errno EAGAIN if somebody has it. */
MUST_CHECK bool workspace_store_try_lock(int lock, const char *key);
void workspace_store_unlock(int lock, const char *key);

/* Fails if the agent, whose folder this is, may not have one more workspace. */
MUST_CHECK bool workspace_store_check_room(const struct workspace_store *workspace_store,
                                           int agent_folder, struct error *err);
/* Has the sweeper look again at this time, if not before. */
void workspace_store_expect_expiry(struct workspace_store *workspace_store, int64_t when);
/* Of a workspace's file; 0 if there is none, and -1 with errno set if that cannot be told. */
int64_t workspace_store_expiry_of(int agent_folder, const char *name);
