#include "warden/dispatch/executor_auth.h"
#include "common/sign.h"

bool executor_auth_prove(struct txn *txn, const char *purpose,
                         const struct executor_message *message, struct executor_auth *out,
                         struct error *err)
{
    if (!sign_check_public(message->public_key, err))
        return fail(err, ERR_INVALID, "the header " HEADER_EXECUTOR " holds no public key");
    struct executor *executor = NULL;
    if (!sign_verify((struct str_list){&message->public_key, 1}, purpose, message->public_key,
                     message->body, message->signature, err))
        return false;
    if (out->executor && str_equal(out->executor->public_key, message->public_key))
        return true;
    if (!executors_get(txn, message->public_key, &executor, err))
        return false;
    if (!executor || executor->revoked)
        return fail(err, ERR_INVALID, "the executor key %.*s %s", STR_ARG(message->public_key),
                    executor ? "was revoked" : "is not enrolled");
    out->executor = executor;
    return arena_printf(&txn->arena, &out->actor, err, "executor:%.*s", STR_ARG(executor->name));
}

bool executor_auth_names_job(const struct request_row *row, const struct job_name *name)
{
    return row && row->attempt == name->attempt && str_equal(row->digest, name->digest);
}

bool executor_auth_holds_job(const struct executor_auth *auth, const struct request_row *row,
                             const struct job_name *name, struct str nonce)
{
    return executor_auth_names_job(row, name) && row->status == STATUS_RUNNING &&
           str_equal(row->claim_key, auth->executor->public_key) &&
           str_equal(row->claim_nonce, nonce);
}
