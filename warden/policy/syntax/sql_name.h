/* sql_name - how rules name tables and functions: `orders`, `sales.orders`, `sales.*`, `pg_ls_*`.
 *
 * Which schema a bare name is in is known to the server alone. So a match that makes a rule
 * stricter is *wide*, and counts whatever might be meant, while any other counts only what is.
 */
#pragma once
#include "common/sql/statement.h"
#include "common/yaml_node.h"

/* For one name or a list of them. ERR_INVALID, with the place in the file. */
MUST_CHECK bool sql_name_check(const struct node *patterns, struct error *err);
bool sql_name_matches(const struct node *patterns, struct sql_name name, bool wide);
/* If wide, whether any of the names matches; else whether all do. */
bool sql_names_match(const struct node *patterns, struct sql_names names, bool wide);
