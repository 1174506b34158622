/* Whatever a job sends its proxy, no line end gets into a part of a head that is written again. */
#include "tests/fuzz/fuzz.h"

#include "common/door.h"
#include "executor/egress/door.h"
#include "executor/egress/http_message.h"
#include "executor/egress/sni.h"

static bool is_one_line(struct str text)
{
    return !str_has(text, '\r') && !str_has(text, '\n') && !str_has(text, '\0');
}

static void read_as(enum http_parser_type type, struct str bytes)
{
    struct error err = {0};
    CLEANUP(buf_release) struct buf body = buf_with_limit(MIB);
    CLEANUP(http_message_release) struct http_message message;
    http_message_init(&message, type);
    if (!http_message_read_head(&message, &bytes, &err) || message.state == HTTP_MESSAGE_IN_HEAD)
        return;
    REQUIRE(is_one_line(message.line) && !(message.chunked && message.has_length));
    for (size_t i = 0; i < message.field_count; i++)
        REQUIRE(is_one_line(message.fields[i].name) && is_one_line(message.fields[i].value));
    if (http_message_read_body(&message, &bytes, &body, &err) && message.has_length)
        REQUIRE(body.len <= message.length);
}

/* A door only takes away from a query, and leaves no placeholder in it. */
static void pass_query(struct arena *arena, struct str query)
{
    const struct door door = {.spec = &(struct network_door){0}};
    struct error err = {0};
    struct forward_plan plan;
    struct str target;
    if (!arena_printf(arena, &target, &err, "/?%.*s", STR_ARG(query)) ||
        !door_admit(arena, &door, "GET", target, &plan, &err))
        return;
    REQUIRE(plan.target.len <= target.len &&
            str_find(plan.target, STR(DOOR_PLACEHOLDER)) == plan.target.len);
}

FUZZ_TARGET(egress)
{
    pass_query(arena, input);
    char name[SNI_NAME_BYTES];
    if (sni_read(input, name) == SNI_NAMED)
        REQUIRE(is_one_line(str_from(name)));
    read_as(HTTP_REQUEST, input);
    read_as(HTTP_RESPONSE, input);
}
