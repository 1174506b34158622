/* No text becomes markup in a page, and no template is read beyond its end. */
#include "tests/fuzz/fuzz.h"

#include "warden/web/template.h"

FUZZ_TARGET(page)
{
    (void)arena;
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    struct json text = {.type = JSON_STRING, .key = STR("a"), .text = input};
    const struct json data = {.type = JSON_OBJECT, .count = 1, .first = &text};
    REQUIRE(template_render(&out, STR("{{a}}"), NULL, &data, &err));
    const struct str html = fuzz_text(&out);
    REQUIRE(fuzz_is_visible(html) && !str_has(html, '<') && !str_has(html, '>') &&
            !str_has(html, '"') && !str_has(html, '\''));

    REQUIRE(template_render(&out, STR("{{line a}}{{lines a}}"), NULL, &data, &err));
    REQUIRE(str_find(fuzz_text(&out), STR("<script")) == out.len);
    REQUIRE(template_render(&out, input, "left", &data, &err) || err.text[0] != '\0');
}
