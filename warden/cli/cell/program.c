#include "warden/cli/cell/program.h"

#include "common/clock.h"
#include "common/command_output.h"
#include "common/log.h"
#include "warden/policy/syntax/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
#define NODE_MODULES STR("/node_modules/")
enum { MOST_LINKS = 16, SCRIPT_BYTES = 16 * KIB, MANAGER_MS = 20 * SECOND_MS };

struct search {
    struct arena *arena;
    struct str staged;
    struct cell_program *program;
    struct error *err;
};

static struct str parent_of(struct str path)
{
    const char *slash = memrchr(path.ptr, '/', path.len);
    return (struct str){path.ptr, slash ? (size_t)(slash - path.ptr) : 0};
}

/* Links stay as they are named, unless a ".." comes after them. A NUL follows *out. */
static bool tidy(const struct search *search, struct str base, struct str path, struct str *out)
{
    if (!arena_printf(search->arena, &path, search->err, "%.*s/%.*s",
                      STR_ARG(path_is_absolute(path) ? STR("") : base), STR_ARG(path)))
        return false;
    struct str folder = parent_of(path);
    if (str_find(path, STR("/../")) < path.len) {
        const char *name = folder.ptr + folder.len;
        if (!arena_copy(search->arena, folder, &folder, search->err))
            return false;
        CLEANUP(freep) char *real = realpath(folder.ptr, NULL);
        if (!arena_printf(search->arena, &path, search->err, "%s%s", real ?: "/nonexistent", name))
            return false;
    }
    return path_fold(search->arena, (struct str){0}, path, &path, search->err) &&
           arena_copy(search->arena, path, out, search->err);
}

/* *out is empty if there is no such thing. */
static bool find_in(const struct search *search, struct str folder, const char *name,
                    struct str *out)
{
    if (!arena_printf(search->arena, out, search->err, "%.*s/%s", STR_ARG(folder), name))
        return false;
    out->len = access(out->ptr, F_OK) == 0 ? out->len : 0;
    return true;
}

static bool is_program(struct str path)
{
    struct stat status;
    return stat(path.ptr, &status) == 0 && S_ISREG(status.st_mode) && access(path.ptr, X_OK) == 0;
}

/* The version manager whose shim this is, by the name of its folder; empty for other programs. */
static struct str manager_of(struct str program)
{
    const struct str folder = parent_of(program), top = parent_of(folder);
    struct str name = str_skip(top, parent_of(top).len + 1);
    name = str_skip(name, str_starts(name, STR(".")));
    const bool is_shim = str_ends(folder, STR("/shims"))
                             ? str_is_among(name, "asdf mise nodenv pyenv rbenv")
                             : str_ends(folder, STR("/.volta/bin"));
    return is_shim ? name : (struct str){0};
}

/* A shim chooses by settings that the cell lacks, so its manager is asked what it would start.
 * *program becomes empty if that is nothing. */
static bool follow_shim(const struct search *search, struct str *program)
{
    struct str manager = manager_of(*program), own, answer;
    if (!manager.len)
        return true;
    if (!arena_copy(search->arena, manager, &manager, search->err) ||
        !arena_printf(search->arena, &own, search->err, "%.*s/bin/%s",
                      STR_ARG(parent_of(parent_of(*program))), manager.ptr))
        return false;
    const char *argv[] = {is_program(own) ? own.ptr : manager.ptr, "which", basename(program->ptr),
                          NULL};
    struct error why = {.text = "it named no program"};
    if (command_output(search->arena, argv, PATH_MAX, MANAGER_MS, &answer, &why)) {
        if (!tidy(search, STR("/nonexistent"), str_trim(answer), &answer))
            return false;
        if (is_program(answer)) {
            *program = answer;
            return true;
        }
    }
    log_warning("%s is passed over, since `%s which %s` failed: %s", program->ptr, manager.ptr,
                argv[2], why.text);
    program->len = 0;
    return true;
}

static bool search_path(const struct search *search, struct str list, const char *name,
                        struct str *out)
{
    *out = (struct str){0};
    for (struct str folder; list.len && !out->len;) {
        str_cut(list, ':', &folder, &list);
        if (!str_starts(folder, STR("/")))
            continue;
        if (!tidy(search, folder, str_from(name), out))
            return false;
        const bool is_unknown_shim = str_ends(folder, STR("/shims")) && !manager_of(*out).len;
        if (!is_program(*out) || is_unknown_shim)
            out->len = 0;
        else if (!follow_shim(search, out))
            return false;
    }
    return true;
}

static bool is_in_system(struct str path)
{
    static const char *const folders[] = {"/usr", "/bin", "/sbin", "/lib", "/etc/alternatives"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        if (path_is_under(path, str_from(folders[i])))
            return true;
    return false;
}

static bool is_in_cell(const struct search *search, struct str path)
{
    for (size_t i = 0; i < search->program->mount_count; i++)
        if (path_is_under(path, search->program->mounts[i].at))
            return true;
    return is_in_system(path) || (search->staged.len && path_is_under(path, search->staged));
}

/* By the name that it was found under, which other files will use too. */
static bool add_mount(const struct search *search, struct str path)
{
    if (!path.len || is_in_cell(search, path))
        return true;
    struct cell_program *program = search->program;
    struct cell_mount *mount =
        ARENA_PUSH(search->arena, program->mounts, program->mount_count, search->err);
    if (!mount || !arena_copy(search->arena, path, &mount->at, search->err))
        return false;
    CLEANUP(freep) char *real = realpath(mount->at.ptr, NULL);
    return real ? arena_copy(search->arena, str_from(real), &mount->host, search->err)
                : fail_errno(search->err, "cannot find %s", mount->at.ptr);
}

/* The top of an installation that has the file in its `bin`; empty if it holds more than that. */
static struct str prefix_of(struct str file)
{
    const struct str bin = parent_of(file), prefix = parent_of(bin);
    const bool is_home =
        str_is(prefix, secure_getenv("HOME") ?: "/") || str_ends(prefix, STR("/.local"));
    return str_ends(bin, STR("/bin")) && !is_home ? prefix : (struct str){0};
}

/* pnpm's node_modules has links into a .pnpm, which for global packages lies beside it, or into the
 * `links` of its store. */
static bool add_node_modules(const struct search *search, struct str file)
{
    CLEANUP(freep) char *resolved = realpath(file.ptr, NULL);
    const struct str real = str_from(resolved), links = STR("/links/");
    const size_t links_at = str_find(real, links);
    if (str_find(real, STR("/store/v")) < links_at && links_at < str_find(real, NODE_MODULES) &&
        !add_mount(search, str_slice(real, 0, links_at + links.len - 1)))
        return false;
    const struct str top =
        str_slice(file, 0, MIN(str_find(file, STR("/.pnpm/")), str_find(file, NODE_MODULES)));
    struct str modules, store;
    return find_in(search, top, "node_modules", &modules) && add_mount(search, modules) &&
           find_in(search, top, ".pnpm", &store) && add_mount(search, store);
}

static bool is_in_node_modules(struct str file)
{
    return str_find(file, NODE_MODULES) < file.len;
}

/* Sets *python if the file is in a virtualenv. */
static bool add_package(const struct search *search, struct str file, bool is_interpreter,
                        struct str *python)
{
    const struct str prefix = prefix_of(file);
    struct str marker = {0}, lib;
    if (is_in_node_modules(file))
        return add_node_modules(search, file);
    if (prefix.len && !find_in(search, prefix, "pyvenv.cfg", &marker))
        return false;
    if (marker.len)
        return add_mount(search, prefix) && find_in(search, prefix, "bin/python", python);
    return !prefix.len || !is_interpreter ||
           (add_mount(search, parent_of(file)) && find_in(search, prefix, "lib", &lib) &&
            add_mount(search, lib));
}

/* *next is empty unless it is a link. */
static bool follow_link(const struct search *search, struct str file, struct str *next)
{
    char target[PATH_MAX];
    const ssize_t len = readlink(file.ptr, target, sizeof target);
    *next = (struct str){0};
    return len <= 0 || tidy(search, parent_of(file), (struct str){target, (size_t)len}, next);
}

/* With all that its links lead to. *file becomes the first of those that the cell has. */
static bool add_file(const struct search *search, struct str *file, bool is_interpreter,
                     struct str *python)
{
    struct str at = *file, next = {0};
    for (int i = 0; i < MOST_LINKS && at.len; i++, at = next) {
        if (!add_package(search, at, is_interpreter, python) || !follow_link(search, at, &next))
            return false;
        if (next.len && at.ptr == file->ptr && !is_interpreter && !is_in_cell(search, at))
            *file = next;
        else if (!add_mount(search, at))
            return false;
    }
    return true;
}

/* The start of it, after its "#!"; empty if the file is no script. */
static struct str read_script(struct str file, char room[static SCRIPT_BYTES])
{
    CLEANUP(closep) const int fd = open(file.ptr, O_RDONLY | O_CLOEXEC);
    const ssize_t len = read(fd, room, SCRIPT_BYTES);
    const struct str text = {room, len > 0 ? (size_t)len : 0};
    return str_starts(text, STR("#!")) ? str_skip(text, 2) : STR("");
}

/* What a wrapper script starts, or empty. Newer ones of pnpm's say so in a comment, and others have
 * a line that ends in "PATH" "$@" or "$basedir/PATH" "$@". */
static struct str target_of(struct str script)
{
    const struct str comment = STR("\n# cmd-shim-target="), base = STR("$basedir/");
    if (str_find(script, comment) < script.len) {
        const struct str rest = str_skip(script, str_find(script, comment) + comment.len);
        return str_slice(rest, 0, str_find(rest, STR("\n")));
    }
    const size_t end = str_find(script, STR("\" \"$@\""));
    const char *quote = end < script.len ? memrchr(script.ptr, '"', end) : NULL;
    const struct str path =
        quote ? str_slice(script, (size_t)(quote + 1 - script.ptr), end) : STR("");
    return str_starts(path, base) ? str_skip(path, base.len) : path;
}

/* *out is empty unless the script starts a file of an npm package. */
static bool find_wrapped(const struct search *search, struct str script, struct str *out)
{
    char room[SCRIPT_BYTES];
    struct str path = target_of(read_script(script, room));
    *out = (struct str){0};
    if (!path.len)
        return true;
    if (!tidy(search, parent_of(script), path, &path))
        return false;
    if (is_in_node_modules(path) && access(path.ptr, R_OK) == 0)
        *out = path;
    return true;
}

/* The program that the script's first line names; empty for anything else. */
static bool find_interpreter(const struct search *search, struct str script, struct str *out)
{
    char room[SCRIPT_BYTES];
    struct str line = read_script(script, room), word;
    *out = (struct str){0};
    if (!line.len)
        return true;
    line = str_trim(str_slice(line, 0, str_find(line, STR("\n"))));
    str_cut(line, ' ', &word, &line);
    const bool is_searched = str_ends(word, STR("/env"));
    while (is_searched && (str_ends(word, STR("/env")) || str_starts(word, STR("-"))))
        str_cut(str_trim(line), ' ', &word, &line);
    if (!arena_copy(search->arena, word, &word, search->err))
        return false;
    if (is_searched)
        return search_path(search, str_from(secure_getenv("PATH")), word.ptr, out);
    return !path_is_absolute(word) || access(word.ptr, X_OK) < 0 ||
           tidy(search, STR(""), word, out);
}

static bool add_folder(const struct search *search, struct str folder)
{
    struct cell_program *program = search->program;
    struct str *added =
        ARENA_PUSH(search->arena, program->folders, program->folder_count, search->err);
    if (added)
        *added = folder;
    return added;
}

/* Those of our own PATH that lie in the staged folder, such as an active virtualenv's. */
static bool add_staged_folders(const struct search *search)
{
    struct str list = str_from(secure_getenv("PATH"));
    for (struct str folder; search->staged.len && list.len;) {
        str_cut(list, ':', &folder, &list);
        struct str inside;
        if (path_is_under(folder, search->staged) &&
            !(arena_printf(search->arena, &inside, search->err, "/work%.*s",
                           STR_ARG(str_skip(folder, search->staged.len))) &&
              add_folder(search, inside)))
            return false;
    }
    return true;
}

static bool locate(const struct search *search, const char *name, bool prefers_ours,
                   struct str *out)
{
    *out = (struct str){0};
    if (name[0] == '/')
        return access(name, X_OK) < 0 ||
               (tidy(search, STR(""), str_from(name), out) && follow_shim(search, out));
    struct str own = {0};
    if (strchr(name, '/') || !name[0])
        return true;
    return (prefers_ours || search_path(search, STR(SYSTEM_PATH), name, &own)) &&
           (own.len || search_path(search, str_from(secure_getenv("PATH")), name, out));
}

bool cell_program_find(struct arena *arena, const char *name, bool prefers_ours, struct str staged,
                       struct cell_program *out, struct error *err)
{
    *out = (struct cell_program){.path = str_from(name)};
    const struct search search = {arena, staged, out, err};
    struct str found, wrapped, interpreter, python = {0}, ignored;
    if (!add_staged_folders(&search) || !locate(&search, name, prefers_ours, &found))
        return false;
    if (!found.len)
        return !prefers_ours || fail(err, ERR_INVALID,
                                     "%s is not on PATH; install it, or give its whole path", name);
    out->path = found;
    if (!add_file(&search, &out->path, false, &python) ||
        !find_wrapped(&search, out->path, &wrapped) ||
        (wrapped.len && !add_node_modules(&search, wrapped)) ||
        !find_interpreter(&search, wrapped.len ? wrapped : found, &interpreter))
        return false;
    if (python.len)
        return add_file(&search, &python, true, &ignored);
    return !interpreter.len ||
           (add_file(&search, &interpreter, true, &ignored) &&
            (is_in_system(interpreter) || add_folder(&search, parent_of(interpreter))));
}
