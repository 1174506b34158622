/* yaml_write - write the parts of a rule file.
 *
 * Trust:   text is hostile. Whatever it holds it stays one scalar on one line, and is safe on a
 *          terminal. Bad UTF-8 becomes U+FFFD.
 */
#pragma once
#include "common/json.h"
#include "common/yaml_node.h"

/* A string, for every reader of YAML. A rule file that holds a NUL does not load. */
void yaml_add_text(struct buf *out, struct str text);
void yaml_add_texts(struct buf *out, struct str_list texts); /* [a, b] */
/* In flow style. It reads back as the same tree. */
void yaml_add_node(struct buf *out, const struct node *node);
void yaml_add_json(struct buf *out, const struct json *json);
/* The first character of the text, for a comment. Returns its length. */
size_t yaml_add_comment_character(struct buf *out, struct str text);
/* Before an item of a flow collection: a comma, unless it is the first. */
void yaml_separate(struct buf *out);
/* The same, but starts a new line with this indentation once the line is full. */
void yaml_separate_wrapping(struct buf *out, int indent);
