#include "warden/model/hash_chain.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Two numbers, as two of a hash's lines. */
struct number_lines {
    char text[48];
};

static struct number_lines number_lines(int64_t first, int64_t second)
{
    struct number_lines lines;
    snprintf(lines.text, sizeof lines.text, "%" PRId64 "\n%" PRId64, first, second);
    return lines;
}

struct digest chain_hash_from(struct str text)
{
    struct digest hash = {""};
    if (text.len == sizeof hash.hex - 1)
        memcpy(hash.hex, text.ptr, text.len);
    return hash;
}

struct digest chain_origin(const struct chain *chain)
{
    const struct number_lines numbers = number_lines(chain->started_at, chain->after_seq);
    return DIGEST_OF_LINES(STR("warden-chain-v1"), chain->id, str_from(numbers.text),
                           chain->after_chain, chain->after_hash, chain->writer);
}

bool chain_may_erase(const struct event *event)
{
    return event->request.len
               ? !str_is(event->kind, "request.erased")
               : str_is_among(event->kind, "message.forged message.unusable alert.raised "
                                           "job.outcome_ignored session.task");
}

struct event_digests chain_digests(const struct event *event)
{
    const size_t digits = (size_t)2 * DIGEST_BYTES;
    if (event->erased.len)
        return (struct event_digests){chain_hash_from(str_slice(event->erased, 0, digits)),
                                      chain_hash_from(str_skip(event->erased, digits))};
    return (struct event_digests){DIGEST_OF_LINES(event->salt, event->payload),
                                  event->masked.len ? digest_of(event->masked)
                                                    : (struct digest){""}};
}

struct digest chain_link(struct str previous, const struct event *event)
{
    const struct event_digests digests = chain_digests(event);
    return chain_link_with(previous, event, &digests);
}

struct digest chain_link_with(struct str previous, const struct event *event,
                              const struct event_digests *digests)
{
    const struct number_lines numbers = number_lines(event->seq, event->at);
    return DIGEST_OF_LINES(STR("warden-event-v1"), previous, event->chain, str_from(numbers.text),
                           event->kind, event->request, event->agent, event->actor, event->session,
                           event->tool, event->status, event->rule, event->approvers,
                           str_from(digests->payload.hex), str_from(digests->masked.hex));
}
