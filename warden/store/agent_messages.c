#include "warden/store/agent_messages.h"
#include "warden/store/sql.h"

bool agent_messages_send(struct txn *txn, struct str request, struct str sender,
                         const struct mailbox_action *mailbox, bool *was_taken, struct error *err)
{
    struct str marks = {0};
    return sql_join(txn, mailbox->marks, &marks, err) &&
           SQL_ANY(txn, was_taken, err,
                   "INSERT INTO agent_messages (recipient, sender, text, marks, sent_at, request)"
                   " SELECT $1, $2, $3, $4, $5, $7"
                   " WHERE $6 > (SELECT count(*) FROM agent_messages"
                   "  WHERE recipient = $1 AND sender = $2)",
                   mailbox->to, sender, mailbox->text, marks, SQL_INT(txn->now),
                   SQL_INT(MAILBOX_UNREAD_MAX), request);
}

bool agent_messages_take(struct txn *txn, struct str recipient, struct mailbox_message **out,
                         struct error *err)
{
    struct rows rows = {0};
    *out = NULL;
    if (!SQL(txn, &rows, err,
             "DELETE FROM agent_messages"
             " WHERE id = (SELECT min(id) FROM agent_messages WHERE recipient = $1)"
             " RETURNING sender, text, sent_at, marks",
             recipient))
        return false;
    if (rows.count == 0)
        return true;
    if (!(*out = ARENA_NEW(&txn->arena, struct mailbox_message, 1, err)))
        return false;
    **out = (struct mailbox_message){sql_text(&rows, 0, 0), sql_text(&rows, 0, 1),
                                     .sent_at = sql_int(&rows, 0, 2)};
    return sql_split(txn, sql_text(&rows, 0, 3), &(*out)->marks, err);
}
