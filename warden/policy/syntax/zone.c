#include "warden/policy/syntax/zone.h"

#include "common/io.h"
#include "warden/policy/syntax/zone_rule.h"

#include <stdlib.h>
#include <unistd.h>

enum { HEADER_BYTES = 44, COUNTS_AT = 20, TYPE_BYTES = 6, NAME_MAX_BYTES = 128 };

struct change {
    int64_t time, offset;
};

struct zone {
    int64_t first_offset;
    struct change *changes;
    size_t change_count;
    bool has_rule; /* for the time after the last change */
    struct zone_rule rule;
};

/* A header and the data that follows it. */
struct block {
    size_t leap_count, change_count, type_count;
    struct str times, change_types, types, rest;
};

static uint64_t big_endian(struct str bytes, size_t at, size_t len)
{
    uint64_t value = 0;
    for (size_t i = at; i < at + len; i++)
        value = (value << 8) | (unsigned char)bytes.ptr[i];
    return value;
}

static bool split_block(struct str file, size_t time_bytes, struct block *out)
{
    if (file.len < HEADER_BYTES || !str_starts(file, STR("TZif")))
        return false;
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, TYPES, NAME_BYTES, COUNTS };
    size_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = big_endian(file, COUNTS_AT + (4 * i), 4);
        if (counts[i] > file.len)
            return false;
    }
    *out = (struct block){
        .leap_count = counts[LEAPS],
        .change_count = counts[CHANGES],
        .type_count = counts[TYPES],
        .times = str_skip(file, HEADER_BYTES),
    };
    out->change_types = str_skip(out->times, counts[CHANGES] * time_bytes);
    out->types = str_skip(out->change_types, counts[CHANGES]);
    out->rest = str_skip(out->types, (counts[TYPES] * TYPE_BYTES) + counts[NAME_BYTES] +
                                         (counts[LEAPS] * (time_bytes + 4)) +
                                         counts[STANDARD_FLAGS] + counts[UT_FLAGS]);
    return out->rest.len > 0 && out->type_count > 0;
}

static int64_t offset_of_type(const struct block *block, size_t type)
{
    return (int32_t)big_endian(block->types, type * TYPE_BYTES, 4);
}

static bool read_block(const struct block *block, struct zone *zone)
{
    zone->first_offset = offset_of_type(block, 0);
    zone->change_count = block->change_count;
    for (size_t i = 0; i < block->change_count; i++) {
        const size_t type = big_endian(block->change_types, i, 1);
        if (type >= block->type_count)
            return false;
        zone->changes[i].time = (int64_t)big_endian(block->times, i * 8, 8);
        zone->changes[i].offset = offset_of_type(block, type);
    }
    const struct str footer = str_trim(block->rest);
    zone->has_rule = footer.len > 0;
    return block->rest.len >= 2 && str_ends(block->rest, STR("\n")) &&
           (!zone->has_rule || zone_rule_parse(footer, &zone->rule));
}

bool zone_parse(struct arena *arena, struct str tzif, const struct zone **out, struct error *err)
{
    struct block old, block; /* the first has 32-bit times, and is there for old readers */
    if (!split_block(tzif, 4, &old) || !split_block(old.rest, 8, &block))
        return fail(err, ERR_INVALID, "it is no whole TZif file of version 2 or later");
    if (block.leap_count > 0)
        return fail(err, ERR_INVALID, "it counts leap seconds, which the system's clock does not");
    struct zone *zone = ARENA_NEW(arena, struct zone, 1, err);
    if (!zone)
        return false;
    zone->changes = ARENA_NEW(arena, struct change, block.change_count, err);
    if (!zone->changes)
        return false;
    *out = zone;
    return read_block(&block, zone) || fail(err, ERR_INVALID, "its TZif file is damaged");
}

bool zone_load(struct arena *arena, struct str name, const struct zone **out, struct error *err)
{
    static const struct zone utc;
    if (str_is(name, "UTC")) {
        *out = &utc;
        return true;
    }
    const char *folder = getenv("TZDIR");
    if (!folder || !*folder)
        folder = "/usr/share/zoneinfo";

    CLEANUP(arena_release) struct arena scratch = arena_with_limit(4 * MIB);
    struct str path, tzif;
    if (!arena_printf(&scratch, &path, err, "%s/%.*s", folder, STR_ARG(name)))
        return false;
    /* "localtime" would let two wardens read one rule differently. */
    if (!str_is_name(name, "/_+-", NAME_MAX_BYTES) || str_is(name, "localtime") ||
        access(path.ptr, F_OK) != 0)
        return fail(err, ERR_INVALID,
                    "unknown time zone \"%.*s\"; use UTC, or a name like Europe/Berlin from %s "
                    "(the package tzdata)",
                    STR_ARG(name), folder);
    return (io_read_file(&scratch, path.ptr, MIB, &tzif, err) &&
            zone_parse(arena, tzif, out, err)) ||
           fail_context(err, "time zone \"%.*s\"", STR_ARG(name));
}

int64_t zone_offset(const struct zone *zone, int64_t time)
{
    size_t passed = 0;
    for (size_t end = zone->change_count; passed < end;) {
        const size_t middle = passed + ((end - passed) / 2);
        if (zone->changes[middle].time <= time)
            passed = middle + 1;
        else
            end = middle;
    }
    if (passed == zone->change_count && zone->has_rule)
        return zone_rule_offset(&zone->rule, time);
    return passed > 0 ? zone->changes[passed - 1].offset : zone->first_offset;
}
