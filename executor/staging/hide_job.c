#include "executor/staging/hide_job.h"

static bool join(struct str_list paths, struct arena *arena, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf joined = buf_with_limit(2 * MIB);
    for (size_t i = 0; i < paths.count; i++) {
        buf_add(&joined, paths.items[i]);
        buf_add_byte(&joined, '\0');
    }
    return arena_copy_buf(arena, &joined, out, err) || fail_context(err, "what `hide` matches");
}

static bool join_stand_ins(const struct hide_mount *mount, struct arena *arena, struct str *out,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf joined = buf_with_limit(2 * MIB);
    for (size_t i = 0; i < mount->stand_in_count; i++)
        buf_printf(&joined, "%s%c%s%c", mount->stand_ins[i].path.ptr, '\0',
                   mount->stand_ins[i].text.ptr, '\0');
    return arena_copy_buf(arena, &joined, out, err) ||
           fail_context(err, "git's settings that hold a credential");
}

bool hide_job_globs(const struct json *hide, struct arena *arena, struct str_list *out,
                    struct error *err)
{
    struct str *globs = ARENA_NEW(arena, struct str, hide ? hide->count : 0, err);
    *out = (struct str_list){globs, 0};
    if (!globs)
        return false;
    JSON_EACH (glob, hide) {
        const bool is_exception = str_starts(glob->text, STR("!"));
        if (str_has(glob->text, HIDE_EXCEPT) || (is_exception && !out->count))
            return fail(err, ERR_INVALID, "`hide` must start with a glob, and have no line break");
        if (!is_exception)
            globs[out->count++] = glob->text;
        else if (!arena_printf(arena, &globs[out->count - 1], err, "%s%c%s",
                               globs[out->count - 1].ptr, HIDE_EXCEPT, glob->text.ptr + 1))
            return false;
    }
    return true;
}

bool hide_job(struct sandbox_spec *spec, const struct session *session, struct hide_mount *inputs,
              size_t input_count, struct arena *arena, struct error *err)
{
    if (!spec->hide && !sandbox_spec_count_staged(spec))
        return true;
    struct str_list globs;
    struct sandbox_mount *mounts[SANDBOX_SPEC_MAX_MOUNTS];
    const struct layer *layers[SANDBOX_SPEC_MAX_MOUNTS];
    struct hide_mount *all =
        ARENA_NEW(arena, struct hide_mount, spec->mount_count + input_count, err);
    if (!all || !hide_job_globs(spec->hide, arena, &globs, err))
        return false;

    size_t count = 0, staged = 0;
    for (struct sandbox_mount *each = spec->mounts; each < spec->mounts + spec->mount_count;
         each++) {
        const struct layer *layer = each->staged ? &session->layers[staged++] : NULL;
        if ((layer && layer->is_workspace) ||
            (spec->pinned.image_file.len && str_is(each->at, PINNED_IMAGE_AT)))
            continue;
        const enum hide_use use = layer         ? HIDE_STAGED
                                  : each->write ? HIDE_WRITABLE
                                                : HIDE_READ_ONLY;
        all[count] = (struct hide_mount){each->host, sandbox_spec_shown_at(each), use,
                                         .layer = layer ? layer->tree : -1};
        layers[count] = layer;
        mounts[count++] = each;
    }
    for (size_t i = 0; i < input_count; i++)
        all[count + i] = inputs[i];
    if (!hide_find(globs, all, count + input_count, arena, err))
        return false;
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = all[count + i];
    for (size_t i = 0; i < count; i++)
        if ((layers[i] && !layer_add_names(layers[i], LAYER_HIDDEN, all[i].hidden, err)) ||
            !join(all[i].hidden, arena, &mounts[i]->hidden, err) ||
            !join(all[i].held, arena, &mounts[i]->held, err) ||
            !join_stand_ins(&all[i], arena, &mounts[i]->stand_ins, err))
            return false;
    return true;
}
