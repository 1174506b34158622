/* reading - the flags of every command that only prints: --config FILE and --json. */
#pragma once
#include "common/options.h"

struct reading {
    const char *config_path;
    bool as_json;
    char **operands;
};

/* Exits as options_parse() does. */
struct reading reading_parse(const char *usage, int operand_count, int argc, char **argv);
