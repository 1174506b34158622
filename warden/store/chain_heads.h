/* chain_heads - how far this process has written its audit chains, by its own memory. */
#pragma once
#include "common/digest.h"
#include "warden/store/store.h"

/* The end of an audit chain. Zeroed: none is registered yet. */
struct chain_end {
    int64_t length;
    char id[17];
    struct digest head;
};

/* Chains beyond so many, which takes a storm of lost connections, are left to be witnessed. */
enum { STORE_MAX_ENDS = 256 };

/* The chains to which a commit has added since the last call, and their count. Any thread. */
size_t store_take_ends(struct store *store, struct chain_end out[static STORE_MAX_ENDS]);
