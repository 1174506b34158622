#include "warden/store/amendments.h"
#include "warden/store/sql.h"

bool amendments_add(struct txn *txn, const struct amendment *amendment, struct error *err)
{
    return SQL(txn, NULL, err, "INSERT INTO amendments VALUES ($1, $2, $3)", amendment->original,
               amendment->amended, amendment->account);
}

bool amendments_of(struct txn *txn, struct str id, struct amendment *made, struct amendment *ended,
                   struct error *err)
{
    struct rows rows = {0};
    *made = *ended = (struct amendment){0};
    if (!SQL(txn, &rows, err,
             "SELECT original, amended, account FROM amendments WHERE $1 IN (original, amended)",
             id))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct amendment found = {sql_text(&rows, i, 0), sql_text(&rows, i, 1),
                                        sql_text(&rows, i, 2)};
        *(str_equal(found.amended, id) ? made : ended) = found;
    }
    return true;
}
