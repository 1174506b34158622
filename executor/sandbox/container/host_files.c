#include "executor/sandbox/container/host_files.h"

#include "common/io.h"
#include "executor/sandbox/sandbox.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOUNT = 'm', LINK = 'l' };

/* Data and settings without which programs fail. Files that may hold a password, such as Maven's
 * settings.xml, pip.conf and npmrc, are not among them. */
static const char etc_files[] =
    "/etc/{services,protocols,mime.types,fonts,groff,ssl/openssl.cnf,java,java-*,"
    "maven/{m2.conf,logging},R/{Makeconf,Renviron,ldpaths}}";
static const char etc_passwords[] = "/etc/java{,-*,/*/*/conf}/management/*.password";

static const struct toolchain {
    const char *name;
    const char *programs; /* in its "bin". The first is looked for */
    const char *mark;     /* by which its folder is known */
    const char *parts;
} toolchains[] = {
    {"go", "go gofmt", "pkg/tool", "bin pkg src lib VERSION go.env"},
    {"rust", "rustc cargo rustdoc rustfmt cargo-fmt cargo-clippy clippy-driver", "lib/rustlib",
     "bin lib libexec"},
    {"node", "node npm npx corepack yarn pnpm", "include/node", "bin lib include"},
    {"java", "java javac jar javadoc javap jshell jlink keytool", "release",
     "bin lib conf include jmods release"},
};

struct path {
    char text[PATH_MAX];
};

/* One that is too long becomes "", which names nothing. */
static struct path join(struct str folder, struct str name)
{
    struct path path;
    if (snprintf(path.text, sizeof path.text, "%.*s/%.*s", STR_ARG(folder), STR_ARG(name)) >=
        (int)sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static struct path inside(const char *folder, const char *name)
{
    return join(str_from(folder), str_from(name));
}

static bool exists(struct path path)
{
    return access(path.text, F_OK) == 0;
}

static void add(struct buf *list, char kind, const char *at, const char *source)
{
    buf_printf(list, "%c%s%c%s%c", kind, at, '\0', source, '\0');
}

/* With a `cover`, that takes the place of each. */
static void add_matches(struct buf *list, const char *pattern, const char *cover)
{
    CLEANUP(globfree) glob_t found = {0};
    // NOLINTNEXTLINE(concurrency-mt-unsafe): that is for GLOB_TILDE
    if (glob(pattern, GLOB_BRACE, NULL, &found) != 0)
        return;
    for (char **path = found.gl_pathv; *path; path++) {
        struct path real;
        struct stat status;
        if (cover)
            add(list, MOUNT, *path, cover);
        else if (realpath(*path, real.text) && stat(real.text, &status) == 0 &&
                 (status.st_mode & S_IROTH))
            add(list, MOUNT, *path, real.text);
    }
}

/* rustup's programs only pass a call on, and live beside the user's tokens. */
static struct path rustup_default(struct arena *arena)
{
    const char *own = secure_getenv("RUSTUP_HOME");
    const struct path home = own ? inside(own, ".") : inside(secure_getenv("HOME"), ".rustup");
    const struct str key = STR("default_toolchain = \"");
    struct str settings = {0}, name;
    struct error ignored;
    if (!io_read_file(arena, inside(home.text, "settings.toml").text, 64 * KIB, &settings,
                      &ignored))
        return (struct path){""};
    str_cut(str_skip(settings, str_find(settings, key) + key.len), '"', &name, &settings);
    return join(str_from(inside(home.text, "toolchains").text), name);
}

static bool is_system_folder(struct str folder)
{
    for (struct str each, rest = STR(HOST_FILES_SYSTEM_PATH); rest.len;) {
        str_cut(rest, ':', &each, &rest);
        if (str_equal(each, folder))
            return true;
    }
    return false;
}

/* Where a toolchain was unpacked among the user's own scripts, or needs libraries from all over. */
static bool is_shared(const char *top)
{
    struct path home;
    return str_ends(str_from(top), STR("/.local")) || strstr(top, "/Cellar/") ||
           sandbox_spec_lies_in(str_from(top), STR("/nix")) ||
           (secure_getenv("HOME") && realpath(secure_getenv("HOME"), home.text) &&
            sandbox_spec_lies_in(str_from(home.text), str_from(top)));
}

enum finding { NOT_THERE, IN_SYSTEM, FOUND };

static enum finding look_in(struct str folder, const struct toolchain *toolchain,
                            struct arena *arena, struct path *top)
{
    struct str program, rest;
    struct path real;
    str_cut(str_from(toolchain->programs), ' ', &program, &rest);
    if (!str_starts(folder, STR("/")) || !realpath(join(folder, program).text, real.text))
        return NOT_THERE;
    *strrchr(real.text, '/') = '\0';
    const bool is_rustup = str_is(program, "rustc") && exists(inside(real.text, "rustup"));
    if (!is_rustup && is_system_folder(folder) &&
        sandbox_spec_lies_in(str_from(real.text), STR("/usr")))
        return IN_SYSTEM;
    return realpath((is_rustup ? rustup_default(arena) : inside(real.text, "..")).text,
                    top->text) &&
                   exists(inside(top->text, toolchain->mark)) && !is_shared(top->text)
               ? FOUND
               : NOT_THERE;
}

static void add_toolchain(struct buf *list, const struct toolchain *toolchain, const char *top)
{
    const bool is_in_sight = sandbox_spec_lies_in(str_from(top), STR("/usr"));
    const struct path own = inside(HOST_FILES_TOOLS, toolchain->name);
    struct str name, rest;
    struct stat status;
    for (rest = str_from(toolchain->parts); rest.len && !is_in_sight;) {
        str_cut(rest, ' ', &name, &rest);
        const struct path part = join(str_from(top), name);
        if (lstat(part.text, &status) == 0 && !S_ISLNK(status.st_mode))
            add(list, MOUNT, join(str_from(own.text), name).text, part.text);
    }
    const struct path bin = inside(top, "bin"), seen = inside(is_in_sight ? top : own.text, "bin");
    for (rest = str_from(toolchain->programs); rest.len;) {
        str_cut(rest, ' ', &name, &rest);
        if (exists(join(str_from(bin.text), name)))
            add(list, LINK, join(STR(HOST_FILES_BIN), name).text,
                join(str_from(seen.text), name).text);
    }
}

bool host_files_find(struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf list = buf_with_limit(256 * KIB);
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(4 * MIB);
    add_matches(&list, etc_files, NULL);
    add_matches(&list, etc_passwords, "/dev/null");
    /* Unless we trust other CAs than the system, this spares each job the making of its own. */
    const struct str trusted = str_from(secure_getenv("SSL_CERT_FILE"));
    if (!trusted.len || str_is(trusted, SANDBOX_CERTIFICATES))
        add_matches(&list, SANDBOX_JAVA_CERTIFICATES, NULL);

    /* A service's PATH lacks the places that the installers of Go and Rust choose. */
    struct str folders, folder;
    if (!arena_printf(&scratch, &folders, err,
                      "%.*s:" HOST_FILES_SYSTEM_PATH ":/usr/local/go/bin:/usr/local/cargo/bin:%s",
                      STR_ARG(str_from(secure_getenv("PATH"))),
                      inside(secure_getenv("HOME"), ".cargo/bin").text))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(toolchains); i++) {
        struct path top;
        enum finding finding = NOT_THERE;
        for (struct str rest = folders; rest.len && finding == NOT_THERE;) {
            str_cut(rest, ':', &folder, &rest);
            finding = look_in(folder, &toolchains[i], &scratch, &top);
        }
        if (finding == FOUND)
            add_toolchain(&list, &toolchains[i], top.text);
    }
    return arena_copy_buf(arena, &list, out, err) &&
           (str_count(*out, STR("\0")) / 2 <= HOST_FILES_MAX ||
            fail(err, ERR_INVALID, "a sandbox would need over %d of the host's files",
                 HOST_FILES_MAX));
}

bool host_files_next(struct str *list, struct host_file *out)
{
    out->is_link = str_take_byte(list, LINK);
    return (out->is_link || str_take_byte(list, MOUNT)) && str_cut(*list, '\0', &out->at, list) &&
           str_cut(*list, '\0', &out->source, list);
}
