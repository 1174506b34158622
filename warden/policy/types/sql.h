/* sql - the types `sql` and `scalar`. A statement falls into parts (common/sql/statement.h), which
 * are judged one by one, as a command's are. */
#pragma once
#include "common/sql/statement.h"
#include "warden/policy/types/type.h"

extern const struct type type_sql, type_scalar;

/* A rule covers what neither reads nor changes rows only if it names that kind. `condition` is what
 * its `when` says of the statement, or NULL. *gap stays as it is if the part is covered. */
void type_sql_find_gap(const struct judging *judging, const struct condition *condition,
                       const struct value *value, struct command_gap *gap);
bool type_sql_admits_only_reads(const struct condition *condition);
void type_sql_describe_part(struct buf *out, const struct value *value, size_t number);
