#include "executor/tools/diff.h"

#include "executor/sandbox/sandbox.h"
#include "executor/tools/process.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTHING "/dev/null"

enum { DIFF_SAME, DIFF_DIFFERENT };

static int say(const char *path, const char *phrase)
{
    return dprintf(STDOUT_FILENO, "%s %s.\n", path, phrase) < 0 ? PROCESS_FAILED : 0;
}

int diff_print(const char *path, int old, struct str content)
{
    struct stat status;
    if (old < 0 && !content.ptr)
        return say(path, "does not exist, so the delete would fail");
    if (old < 0 && content.len == 0)
        return say(path, "would be made, and be empty");
    if (!content.ptr && fstat(old, &status) == 0 && status.st_size == 0)
        return say(path, "is empty, and would be deleted");
    if (old >= 0 && dup2(old, STDIN_FILENO) < 0)
        return process_complain(PROCESS_FAILED, "dup2");

    char *label = (char *)path;
    const int code = process_run((char *[]){
        "/usr/bin/diff", "-u", "-L", old < 0 ? NOTHING : label, "-L", content.ptr ? label : NOTHING,
        old < 0 ? NOTHING : "-", content.ptr ? SANDBOX_SCRIPT : NOTHING, NULL});
    if (code == DIFF_SAME)
        return say(path, "would stay as it is");
    return code == DIFF_DIFFERENT ? 0 : code;
}
