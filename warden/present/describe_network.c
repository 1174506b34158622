#include "warden/present/describe_network.h"

#include "common/text.h"

static bool add_text(struct buf *out, const char *before, const struct json *value)
{
    buf_printf(out, "%s%.*s", before, STR_ARG(value->text));
    return (value->type == JSON_STRING || value->type == JSON_NUMBER) &&
           !text_has_control(value->text);
}

static bool add_list(struct buf *out, const char *before, const struct json *list)
{
    JSON_EACH (item, list)
        if (!add_text(out, item == list->first ? before : " or ", item))
            return false;
    return list->type == JSON_ARRAY;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static bool add_channel(struct buf *out, const struct json *object)
{
    static const struct phrase {
        const char *key, *before;
        bool (*add)(struct buf *out, const char *before, const struct json *value);
    } phrases[] = {
        {"door", "port ", add_text},
        {"to", " leads to ", add_text},
        {"secret", ", with the secret ", add_text},
        {"user", " as the user ", add_text},
        {"header", " in the header ", add_text},
        {"ca", ", trusting ", add_text},
        {"methods", ", only ", add_list},
        {"addresses", ", also at ", add_list},
    };
    JSON_EACH (member, object) {
        const struct phrase *phrase = phrases, *end = phrases + ARRAY_LEN(phrases);
        while (phrase < end && !str_is(member->key, phrase->key))
            phrase++;
        if (!(phrase < end ? phrase->add(out, phrase->before, member)
                           : str_is(member->key, "auth") && add_channel(out, member)))
            return false;
    }
    return object->type == JSON_OBJECT;
}

bool describe_network(struct buf *out, const struct json *list)
{
    buf_add_text(out, list->count ? "" : "none");
    JSON_EACH (item, list) {
        if (!(item->type == JSON_STRING ? add_text(out, "", item) : add_channel(out, item)))
            return false;
        buf_add_text(out, item->next ? "\n" : "");
    }
    return list->type == JSON_ARRAY;
}

bool describe_variables(struct buf *out, const struct json *object)
{
    JSON_EACH (member, object) {
        buf_add(out, member->key);
        if (!add_text(out, "=", member))
            return false;
        buf_add_text(out, member->next ? "\n" : "");
    }
    return object->type == JSON_OBJECT;
}
