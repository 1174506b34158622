/* hash_chain - the hashes of the audit trail. Pure functions, which writing and verifying share.
 *
 * Each database connection of each process writes a chain of its own, so that no writer waits for
 * another. A chain is registered with its first event, names an event of the chain before it, and
 * has its length and head saved by every transaction that adds to it.
 *
 * Each hash is SHA-256 over its parts joined by newlines, in hex; times are in milliseconds.
 * Stored trails depend on these never changing.
 */
#pragma once
#include "common/digest.h"

struct chain {
    struct str id, writer;
    int64_t started_at;
    struct str after_chain, after_hash; /* empty for the first chain */
    int64_t after_seq;
};

struct event {
    struct str chain;
    int64_t seq; /* from 1 */
    int64_t at;
    struct str kind;
    struct str request, agent, actor; /* names that we checked, or empty; never agents' text */
    struct str session, tool, rule;   /* of the request, as far as they were known */
    struct str status;                /* of the result that this event records, if it does */
    struct str approvers;             /* who has decided, joined by commas */
    struct str payload;               /* a JSON object */
    struct str masked;                /* the payload without its sensitive values; empty if none */
    struct str salt;
    struct str erased; /* not empty: the hex of its digests, which stand in for the last three */
};

/* What is shown as the payload of an erased event. */
#define ERASED_PAYLOAD "{\"erased\":true}"
/* Whether it is of a kind that holds what agents or tools wrote. No other is ever erased. */
bool chain_may_erase(const struct event *event);

/* A place in a chain: how many events lead to it, and the hash of the last. */
struct chain_mark {
    int64_t length;
    struct digest head;
};

/* A hash covers the payload only through these, so that a masked export can verify. */
struct event_digests {
    struct digest payload; /* salted */
    struct digest masked;  /* empty if nothing is masked */
};

/* Of text that ought to be a hash. Empty, which equals no hash, if it has another length. */
struct digest chain_hash_from(struct str text);
/* What the first event follows. */
struct digest chain_origin(const struct chain *chain);
struct event_digests chain_digests(const struct event *event);
struct digest chain_link(struct str previous, const struct event *event);
struct digest chain_link_with(struct str previous, const struct event *event,
                              const struct event_digests *digests);
