#include "executor/serve/offset_tracker.h"
#include "tests/unit/unit.h"

/* The earliest that was opened at this position and is still open. */
static struct open_job *close_at(struct open_job *jobs, bool *is_open, struct position at)
{
    size_t i = 0;
    while (!is_open[i] || jobs[i].position.partition != at.partition ||
           jobs[i].position.offset != at.offset)
        i++;
    is_open[i] = false;
    return &jobs[i];
}

/* A step is a letter and a digit. r, s and g read, settle and give back that offset of partition
 * 0, and R and S of partition 1; w rewinds to it, and n restarts. */
static void play(struct offset_tracker *offset_tracker, const char *steps, int64_t stored[static 2])
{
    struct error err = {0};
    struct open_job jobs[16];
    bool is_open[ARRAY_LEN(jobs)] = {0};
    size_t count = 0;
    for (const char *step = steps; *step; step += 2) {
        const struct position at = {step[0] == 'R' || step[0] == 'S', step[1] - '0'};
        if (step[0] == 'r' || step[0] == 'R') {
            jobs[count].position = at;
            is_open[count] = true;
            EXPECT_OK(offset_tracker_open(offset_tracker, &jobs[count++], &err));
        } else if (step[0] == 'g') {
            offset_tracker_give_back(offset_tracker, close_at(jobs, is_open, at));
        } else if (step[0] == 'w') {
            EXPECT(offset_tracker_rewind(offset_tracker, at), "%s: nothing to rewind", steps);
        } else if (step[0] == 'n') {
            offset_tracker_restart(offset_tracker);
        } else {
            offset_tracker_settle(offset_tracker, close_at(jobs, is_open, at));
        }
        for (struct position move; offset_tracker_next_move(offset_tracker, &move);)
            stored[move.partition] = move.offset;
    }
}

TEST(test_offsets_wait_for_the_oldest_claim)
{
    static const struct {
        const char *name, *steps;
        int64_t want[2];
    } rows[] = {
        {"in order", "r0s0r1s1", {2, -1}},
        {"the oldest is open", "r0r1r2s1s2", {0, -1}},
        {"the oldest settles last", "r0r1r2s1s2s0", {3, -1}},
        {"one in the middle is open", "r0r1r2s0s2", {1, -1}},
        {"partitions are apart", "r4R4R5S4S5", {4, 6}},
        {"read twice, settled once", "r3r3s3", {3, -1}},
        {"read again after a rebalance", "r1r2r3s1s2s3r1s1", {2, -1}},
        {"read again before an open one", "r1r2s1r1s2", {1, -1}},
        {"dropped, to be read again", "r1r2r3s1w2s2s3", {2, -1}},
        {"dropped with its partition", "r1r2w0s1s2", {1, -1}},
        {"given back", "r0r1g0s1r2s2", {0, -1}},
        {"given back, and not read again yet", "r0r1g0s1n0", {0, -1}},
        {"given back, and read again", "r0r1g0s1n0r0s0", {1, -1}},
        {"open across a restart", "r0n0r0s0r1s1", {0, -1}},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct error err = {0};
        struct offset_tracker *offset_tracker = NULL;
        int64_t stored[] = {-1, -1};
        EXPECT_OK(offset_tracker_new(&offset_tracker, &err));
        play(offset_tracker, rows[i].steps, stored);
        offset_tracker_free(offset_tracker);
        EXPECT(stored[0] == rows[i].want[0] && stored[1] == rows[i].want[1], "%s: stored %d and %d",
               rows[i].name, (int)stored[0], (int)stored[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_offsets_wait_for_the_oldest_claim)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
