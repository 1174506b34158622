/* audit_filter_help - the part of --help that the commands which search the trail share. */
#pragma once

#define AUDIT_FILTER_HELP                                                               \
    "\nFilters. All that are given have to match:\n"                                    \
    "  --agent NAME, --session ID, --tool NAME, --rule ID\n"                            \
    "  --status WORD   such as denied (by the rules) or rejected (by a person)\n"       \
    "  --approver NAME this account's decisions, and what followed from them\n"         \
    "  --actor NAME    an account, executor:NAME or shell:USER\n"                       \
    "  --kind KIND     such as request.received, or job for all that start with job.\n" \
    "  --text TEXT     anywhere in the payload, whatever the case of A to Z\n"          \
    "  --since WHEN, --until WHEN   a span back from now such as 2h, a day, or a time\n"
