/* No text becomes markup in a page, and no template is read beyond its end. */
#include "tests/fuzz/fuzz.h"

#include "warden/web/template.h"

FUZZ_TARGET(page)
{
    (void)arena;
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    struct error err = {0};
    CLEANUP(doc_release) struct doc data = doc_new_object(16 * MIB);
    doc_string(data, "a", input);
    REQUIRE(template_render(&out, STR("{{a}}"), NULL, data.node, &err));
    const struct str html = fuzz_text(&out);
    REQUIRE(fuzz_is_visible(html) && !str_has(html, '<') && !str_has(html, '>') &&
            !str_has(html, '"') && !str_has(html, '\''));

    REQUIRE(template_render(&out, STR("{{line a}}{{lines a}}"), NULL, data.node, &err));
    REQUIRE(str_find(fuzz_text(&out), STR("<script")) == out.len);
    REQUIRE(template_render(&out, input, "left", data.node, &err) || err.text[0] != '\0');
}
