/* A rule file counts as held from a write to its close, whatever else happens in its folder. */
#include "tests/unit/unit.h"

#include "warden/server/file_watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

static char folder[] = "/tmp/warden-watch-XXXXXX";
static struct file_watch watch;

static int start_writing(const char *name)
{
    const int fd = open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(write(fd, "\n", 1), 1);
    return fd;
}

static bool is_held(void)
{
    file_watch_update(&watch);
    return file_watch_is_open(&watch, "rules.yaml");
}

static void expect_held_until_closed(int fd)
{
    assert_true(is_held());
    close(fd);
    assert_false(is_held());
    assert_int_equal(unlink("rules.yaml"), 0);
}

TEST(a_file_that_is_renamed_while_open_stays_held)
{
    const int fd = start_writing("draft");
    assert_int_equal(rename("draft", "rules.yaml"), 0);
    expect_held_until_closed(fd);
}

TEST(a_whole_file_takes_the_place_of_an_open_one)
{
    CLEANUP(closep) const int fd = start_writing("rules.yaml");
    close(start_writing("draft"));
    assert_true(is_held());
    assert_int_equal(rename("draft", "rules.yaml"), 0);
    assert_false(is_held());
    assert_int_equal(unlink("rules.yaml"), 0);
}

TEST(other_open_files_do_not_crowd_it_out)
{
    int logs[300];
    char names[ARRAY_LEN(logs)][16];
    for (size_t i = 0; i < ARRAY_LEN(logs); i++) {
        snprintf(names[i], sizeof names[i], "%zu.log", i);
        logs[i] = start_writing(names[i]);
    }
    expect_held_until_closed(start_writing("rules.yaml"));
    for (size_t i = 0; i < ARRAY_LEN(logs); i++) {
        close(logs[i]);
        assert_int_equal(unlink(names[i]), 0);
    }
}

/* How many events it takes is a setting of the machine, so a pipe stands in for the kernel. */
TEST(lost_events_do_not_count_as_a_close)
{
    const int fd = start_writing("rules.yaml"), inotify = watch.fd;
    const struct inotify_event overflow = {.wd = -1, .mask = IN_Q_OVERFLOW};
    int ends[2];
    file_watch_update(&watch);
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    assert_int_equal(write(ends[1], &overflow, sizeof overflow), sizeof overflow);
    close(ends[1]);
    watch.fd = ends[0];
    file_watch_update(&watch);
    close(ends[0]);
    watch.fd = inotify;
    expect_held_until_closed(fd);
}

static int enter(__attribute__((unused)) void **state)
{
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    file_watch_open(&watch);
    file_watch_add(&watch, folder);
    return 0;
}

static int leave(__attribute__((unused)) void **state)
{
    file_watch_close(&watch);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_is_renamed_while_open_stays_held),
        cmocka_unit_test(a_whole_file_takes_the_place_of_an_open_one),
        cmocka_unit_test(other_open_files_do_not_crowd_it_out),
        cmocka_unit_test(lost_events_do_not_count_as_a_close),
    };
    return cmocka_run_group_tests(tests, enter, leave);
}
