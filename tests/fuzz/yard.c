/* A folder for the targets that write files. */
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* So that a fault which is found harms nothing, where the kernel has Landlock. */
static void write_only_beneath(int folder)
{
    const uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |
                             LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR |
                             LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_SYM;
    const struct landlock_ruleset_attr handled = {.handled_access_fs = writing};
    const struct landlock_path_beneath_attr beneath = {writing, folder};
    CLEANUP(closep)
    const int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    REQUIRE(rules < 0 ||
            (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0) == 0 &&
             prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
             syscall(SYS_landlock_restrict_self, rules, 0) == 0));
}

int fuzz_yard(void)
{
    static int yard = -1;
    if (yard < 0) {
        CLEANUP(closep) const int own = open("build/fuzz", FOLDER);
        (void)mkdirat(own, "yard", 0700);
        yard = openat(own, "yard", FOLDER);
        REQUIRE(yard >= 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR &&
                setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * MIB, 4 * MIB}) == 0);
        write_only_beneath(own);
        fuzz_empty_folder(yard, ".");
    }
    return yard;
}
