/* mcp_calls - the MCP calls whose results have not been delivered. warden/mcp/call.h says why.
 *
 * A call's *holder* names the exchange that came for its result last. The call is *held* until that
 * one leaves. A client may have hung up unnoticed, and a warden may have died, so an equal call
 * that finds it held asks for a sign of life. If none comes in five seconds, the holder counts as
 * gone.
 *
 * Only the holder may settle a call. To settle is to take a ticket, then to deliver or withdraw,
 * and then to end or to keep the call. Meanwhile it is held by the ticket.
 */
#pragma once
#include "warden/policy/request.h"
#include "warden/store/store.h"

/* What one exchange does to the table, beside handing in or looking at its request. */
struct mcp_calls_step {
    enum mcp_calls_kind {
        /* These three take the ticket if the request is final and the client is connected. */
        MCP_CALLS_ARRIVE,  /* joins an equal call whose holder had gone, or else is recorded */
        MCP_CALLS_REJOIN,  /* becomes the holder of the request's call, if it has one */
        MCP_CALLS_CONFIRM, /* gives the sign of life, if one is owed */

        MCP_CALLS_TAKE,  /* the ticket for `request_id` or, if that is empty, the holder's latest */
        MCP_CALLS_LEAVE, /* from now on a retry may join */
        MCP_CALLS_END,   /* the call is settled */
    } kind;
    struct str call; /* the same for equal calls */
    struct str agent, request_id, holder, ticket;
    int socket; /* the client's; -1 if it has gone */
    enum { MCP_CALLS_NO_REQUEST, MCP_CALLS_OPEN, MCP_CALLS_FINAL } found; /* before the finish */

    /* Zero at first, and set here. An arrival that is undecided has to come again, as it is. */
    enum { MCP_CALLS_UNDECIDED, MCP_CALLS_ADDED, MCP_CALLS_JOINED } arrival;
    char chosen_id[REQUEST_ID_BYTES + 1]; /* of the call that was joined or taken */
    bool has_ticket;
    bool is_connected; /* after the transaction began, whose time is the one recorded */
    int64_t at;        /* the time of an arrival's first try */
    bool is_in_doubt;  /* its arrival may have been committed, and so must not be decided again */
};

/* Whether the request that came with the step is not to be handed in. */
bool mcp_calls_holds_back(const struct mcp_calls_step *step);

/* The two halves of the steps, around the work on their requests. The first takes a lock for each
 * agent, which comes before all others. Without steps, neither sends a query. */
MUST_CHECK bool mcp_calls_begin(struct txn *txn, struct mcp_calls_step *const *steps, size_t count,
                                struct error *err);
MUST_CHECK bool mcp_calls_finish(struct txn *txn, struct mcp_calls_step *const *steps, size_t count,
                                 struct error *err);

/* The holders that owe a sign of life, sorted. */
MUST_CHECK bool mcp_calls_list_asked(struct txn *txn, struct str_list *out, struct error *err);
/* Those that nobody came for in a day, nor in the day after their request ended. */
MUST_CHECK bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err);
