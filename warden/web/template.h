/* template - fill HTML from a json-c tree. All text reaches a page through here, escaped.
 *
 *   {{name}}             a string or number, fit for text and for a quoted attribute. Hidden
 *                        characters (common/text.h) are spelled out, as \n or \u{202E}
 *   {{line name}}        the same with those spellings marked, so that they differ from text that
 *                        merely reads "\n", and so are names that mix scripts. Not for attributes
 *   {{lines name}}       as `line`, but newlines and tabs stay. For <pre>
 *   {{area name}}        as `lines`, but nothing is marked. For <textarea>, after a newline
 *   {{#name}}..{{/name}} for each item of a list, or once for any other value that is set
 *   {{^name}}..{{/name}} if it is not set: absent, null, false, 0, "" or []
 *   {{>file}}            warden/web/pages/file.html; {{>}} is the page within a layout
 *
 * A name is looked up from the innermost section outwards, and "." is the item itself. So never
 * open a section on an object whose keys an agent chose.
 *
 * Trust:   templates are ours, data is hostile.
 * Errors:  ERR_INTERNAL for a mistake in a template.
 */
#pragma once
#include "common/document.h"

MUST_CHECK bool template_render(struct buf *out, struct str source, const char *page,
                                struct json_object *data, struct error *err);
