/* shelf_parts - what shelf.c lends to workspace.c. */
#pragma once
#include "executor/files/shelf.h"

enum { SHELF_KEY_DIGITS = 15 }; /* in hex, so that it is a file offset */
#define SHELF_DRAFT ".new"

/* Opens the folder and its `.id`, making what is missing. The caller closes both, always. */
MUST_CHECK bool shelf_open(const struct shelf *shelf, int *folder, int *lock, struct error *err);
/* Takes the lock that `key` starts with. False with errno EAGAIN if somebody has it. */
MUST_CHECK bool shelf_try_lock(int lock, const char *key);
void shelf_unlock(int lock, const char *key);

/* Fails if the agent, whose folder this is, may not have one more workspace. */
MUST_CHECK bool shelf_check_room(const struct shelf *shelf, int agent_folder, struct error *err);
/* Has the sweeper look again at this time, if not before. */
void shelf_expect_expiry(struct shelf *shelf, int64_t when);
/* Of a workspace's file; 0 if there is none, and -1 with errno set if that cannot be told. */
int64_t shelf_expiry_of(int agent_folder, const char *name);
