#include "tests/unit/unit.h"

#include "common/io.h"
#include "warden/request/state.h"

#include <stdio.h>
#include <string.h>

#define EACH_STATUS(name) for (enum status name = 0; name <= STATUS_RUNNING; name++)

TEST(test_a_final_status_is_final_and_none_leads_back_to_new)
{
    EACH_STATUS (from)
        EACH_STATUS (to)
            EXPECT(!request_may_move(from, to) || (!status_is_final(from) && to != STATUS_NEW),
                   "%s to %s", status_name(from), status_name(to));
}

TEST(test_only_a_queued_job_starts_and_a_started_one_is_never_said_not_to_have_run)
{
    EACH_STATUS (other) {
        EXPECT(request_may_move(other, STATUS_RUNNING) == (other == STATUS_QUEUED), "%s to running",
               status_name(other));
        EXPECT(!request_may_move(STATUS_RUNNING, other) || !status_is_final(other) ||
                   status_went_ahead(other),
               "running to %s", status_name(other));
    }
}

TEST(test_a_move_is_made_only_if_it_is_legal_and_then_has_to_be_saved)
{
    static const struct {
        enum status from, to;
        bool is_being_recovered, moves;
    } rows[] = {
        {STATUS_NEW, STATUS_QUEUED, false, true},    {STATUS_NEW, STATUS_RUNNING, false, false},
        {STATUS_NEW, STATUS_UNKNOWN, false, false},  {STATUS_NEW, STATUS_UNKNOWN, true, true},
        {STATUS_NEW, STATUS_RUNNING, true, false},   {STATUS_DENIED, STATUS_QUEUED, false, false},
        {STATUS_DENIED, STATUS_FAILED, true, false},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct txn txn = {0};
        struct error err = {0};
        struct request_row row = {.id = STR("a"),
                                  .status = rows[i].from,
                                  .is_being_recovered = rows[i].is_being_recovered};
        const bool moved = request_transition(&txn, &row, rows[i].to, &err);
        EXPECT(moved == rows[i].moves && row.status == (moved ? rows[i].to : rows[i].from),
               "row %zu: %s", i, err.text);
        EXPECT(!moved || (!txn_commit(&txn, &err) && strstr(err.text, "unsaved")), "row %zu", i);
    }
}

/* The last cell of the row that begins with the status. */
static struct str moves_in(const char *page, enum status from)
{
    char start[32];
    snprintf(start, sizeof start, "\n| `%s` |", status_name(from));
    const char *row = strstr(page, start);
    EXPECT(row, "the table has no row for %s", status_name(from));
    const char *end = strchrnul(row + 1, '\n') - 1;
    const char *cell = memrchr(row, '|', (size_t)(end - row));
    return (struct str){cell, (size_t)(end - cell)};
}

TEST(test_the_manual_has_the_same_table)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct error err = {0};
    struct str page;
    EXPECT_OK(io_read_file(&arena, "docs/architecture.md", MIB / 2, &page, &err));
    for (enum status from = STATUS_NEW; from <= STATUS_RUNNING; from++) {
        const struct str cell = moves_in(page.ptr, from);
        EACH_STATUS (to) {
            const char *name = status_name(to);
            EXPECT((memmem(cell.ptr, cell.len, name, strlen(name)) != NULL) ==
                       request_may_move(from, to),
                   "%s to %s", status_name(from), name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_final_status_is_final_and_none_leads_back_to_new),
        cmocka_unit_test(
            test_only_a_queued_job_starts_and_a_started_one_is_never_said_not_to_have_run),
        cmocka_unit_test(test_a_move_is_made_only_if_it_is_legal_and_then_has_to_be_saved),
        cmocka_unit_test(test_the_manual_has_the_same_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
