#include "common/options.h"
#include "common/log.h"
#include "common/program.h"
#include "common/str.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 32, MAX_COMMANDS = 32, FIRST_OPTION = 256 };

_Noreturn static void exit_with_usage(const struct options *options)
{
    fprintf(stderr, "%.*s\n", (int)strcspn(options->usage, "\n"), options->usage);
    exit(EXIT_USAGE);
}

_Noreturn static void refuse(const struct options *options, const char *what, const char *word)
{
    log_error("%s%s", what, word);
    exit_with_usage(options);
}

/* `word` starts with two dashes. */
_Noreturn static void refuse_unknown(const struct options *options, const struct option *table,
                                     const char *word)
{
    struct str names[MAX_OPTIONS + 1];
    size_t count = 0;
    for (; table[count].name; count++)
        names[count] = str_from(table[count].name);
    const struct str typed = {word + 2, strcspn(word + 2, "=")};
    const struct str meant = str_closest(typed, (struct str_list){names, count});
    if (!meant.len)
        refuse(options, "unknown option ", word);
    log_error("unknown option --%.*s; did you mean --%s?", STR_ARG(typed), meant.ptr);
    exit_with_usage(options);
}

_Noreturn static void list_flags(const struct options *options)
{
    for (const struct option_spec *spec = options->specs; spec && spec->name; spec++)
        printf("--%s%s\n", spec->name, spec->given ? "" : " VALUE");
    exit(program_finish(EXIT_DONE));
}

static void read_flags(const struct options *options, int argc, char **argv)
{
    struct option table[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; options->specs && options->specs[i].name; i++) {
        REQUIRE(i < MAX_OPTIONS);
        const struct option_spec *spec = &options->specs[i];
        table[i + 1] = (struct option){spec->name, spec->given ? no_argument : required_argument,
                                       NULL, FIRST_OPTION + i};
    }

    optind = 0; /* start afresh */
    for (int found = 0; (found = getopt_long(argc, argv, ":h", table, NULL)) != -1;) {
        if (found == 'h') {
            printf("%s%s", options->usage,
                   str_ends(str_from(options->usage), STR("\n")) ? "" : "\n");
            exit(program_finish(EXIT_DONE));
        }
        if (found == ':')
            refuse(options, "a value must follow ", argv[optind - 1]);
        if (found < FIRST_OPTION || !options->specs) {
            if (optopt == 0)
                refuse_unknown(options, table, argv[optind - 1]);
            if (optopt == 'h' || optopt >= FIRST_OPTION)
                refuse(options, "this option takes no value: ", argv[optind - 1]);
            refuse(options, "unknown option ", (const char[]){'-', (char)optopt, '\0'});
        }
        const struct option_spec *spec = &options->specs[found - FIRST_OPTION];
        if (spec->value)
            *spec->value = optarg;
        else if (spec->given)
            *spec->given = true;
        else if (spec->list->count < ARRAY_LEN(spec->list->items))
            spec->list->items[spec->list->count++] = str_from(optarg);
        else
            refuse(options, "too many of --", spec->name);
    }
}

char **options_parse(const struct options *options, int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list-flags") == 0)
        list_flags(options);
    read_flags(options, argc, argv);
    for (const struct option_spec *spec = options->specs; spec && spec->name; spec++)
        if (spec->required && !*spec->value)
            refuse(options, "missing option --", spec->name);
    if (argc - optind < options->min_operands)
        refuse(options, "an argument is missing", "");
    if (argc - optind > options->max_operands)
        refuse(options, "unexpected argument ", argv[optind + options->max_operands]);
    return argv + optind;
}

static void list_commands(FILE *out, const char *prefix, const struct subcommand *table)
{
    fprintf(out, "usage: %s COMMAND [--help]\n\n", prefix);
    int width = 0;
    for (const struct subcommand *command = table; command->name; command++)
        if ((int)strlen(command->name) > width)
            width = (int)strlen(command->name);
    for (const struct subcommand *command = table; command->name; command++)
        fprintf(out, "  %-*s  %s\n", width, command->name, command->summary);
    fprintf(out, "\nExample: %s %s --help\n", prefix, table->name);
}

static struct str closest_command(struct str word, const struct subcommand *table)
{
    struct str names[MAX_COMMANDS + 2] = {STR("--help"), STR("--version")};
    size_t count = 2;
    for (; table->name; table++) {
        REQUIRE(count < ARRAY_LEN(names));
        names[count++] = str_from(table->name);
    }
    return str_closest(word, (struct str_list){names, count});
}

int options_dispatch(const char *prefix, const struct subcommand *table, int argc, char **argv)
{
    const struct str word = str_from(argc > 1 ? argv[1] : NULL);
    for (const struct subcommand *command = table; command->name; command++)
        if (str_is(word, command->name))
            return command->run(argc - 1, argv + 1);

    if (str_is(word, "--version")) {
        printf("%s %s\n", program_invocation_short_name, WARDEN_VERSION);
        return EXIT_DONE;
    }
    if (str_is(word, "--help") || str_is(word, "-h") || str_is(word, "help")) {
        list_commands(stdout, prefix, table);
        return EXIT_DONE;
    }
    const struct str meant = closest_command(word, table);
    if (meant.len) {
        log_error("unknown command \"%s\"; did you mean \"%s %s\"?", word.ptr, prefix, meant.ptr);
        return EXIT_USAGE;
    }
    if (word.len)
        log_error("unknown command \"%s\"", word.ptr);
    list_commands(stderr, prefix, table);
    return EXIT_USAGE;
}

int options_fail(int code, const struct error *err)
{
    log_error("%s", err->text);
    return code;
}
