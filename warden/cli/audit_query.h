/* audit_query - the subcommands of `warden audit` that read the trail. */
#pragma once

int audit_query_list(int argc, char **argv);
int audit_query_count(int argc, char **argv);
int audit_query_show(int argc, char **argv);
