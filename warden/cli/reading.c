#include "warden/cli/reading.h"

struct reading reading_parse(const char *usage, int operand_count, int argc, char **argv)
{
    struct reading reading = {0};
    const struct option_spec specs[] = {
        {.name = "config", .value = &reading.config_path},
        {.name = "json", .given = &reading.as_json},
        {0},
    };
    const struct options options = {usage, specs, operand_count, operand_count};
    reading.operands = options_parse(&options, argc, argv);
    return reading;
}
