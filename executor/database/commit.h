/* commit - commit a transaction, and find out what became of it if the answer is lost. */
#pragma once
#include "executor/database/connection.h"

enum commit_outcome { COMMIT_FAILED, COMMIT_DONE, COMMIT_UNKNOWN };

/* Once COMMIT is sent, neither the job's deadline nor an order to stop ends the wait. Unless it is
 * done, `err` says why, as in connection.h. */
enum commit_outcome commit_once(struct db_connection *db, struct error *err);
