/* usage: verdict RULES AGENT CALLS SECONDS
 *
 * Takes each line of CALLS from its bytes to its verdict, over and over for SECONDS of CPU time.
 * Prints as JSON the verdicts, the seconds that loading took and that one request takes, and the
 * most memory that one request took.
 */
#include "common/io.h"
#include "common/program.h"
#include "tests/bench/kit.h"
#include "warden/policy/policy.h"

#include <stdio.h>
#include <sys/param.h>

static size_t most_bytes;

static double now(void)
{
    return kit_seconds(CLOCK_THREAD_CPUTIME_ID);
}

static enum verdict judge(const struct rules *rules, const struct agent *agent, struct str body)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
    struct request request;
    struct error err;
    if (!request_parse(&arena, body, &request, &err))
        return VERDICT_INVALID;
    const enum verdict verdict = policy_decide(rules, agent, &request, 0, &arena).verdict;
    most_bytes = MAX(most_bytes, arena.used);
    return verdict;
}

int main(int argc, char **argv)
{
    program_start();
    if (argc != 5)
        errx(EXIT_FAILURE, "usage: verdict RULES AGENT CALLS SECONDS");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(1024 * MIB);
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct str calls = {0}, line = {0};
    struct error err = {0};
    const double began = now();
    kit_check(rules_load(argv[1], &rules, &err), &err);
    const double load_seconds = now() - began;
    kit_check(io_read_file(&arena, argv[3], 512 * MIB, &calls, &err), &err);
    const struct agent *agent = rules_agent(rules, str_from(argv[2]));
    REQUIRE(agent && !rules_are_stateful(rules)); /* without its facts, all would be denied */

    printf("{\"verdicts\": [");
    const char *comma = "";
    for (struct str rest = calls; str_cut(rest, '\n', &line, &rest); comma = ",")
        printf("%s\"%s\"", comma, verdict_name(judge(rules, agent, line)));
    size_t count = 0;
    const double warm = now(), seconds = strtod(argv[4], NULL);
    do
        for (struct str rest = calls; str_cut(rest, '\n', &line, &rest); count++)
            judge(rules, agent, line);
    while (now() - warm < seconds);
    printf("], \"load_seconds\": %g, \"seconds\": %g, \"bytes\": %zu}\n", load_seconds,
           (now() - warm) / (double)count, most_bytes);
    return program_finish(EXIT_SUCCESS);
}
