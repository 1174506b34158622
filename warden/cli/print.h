/* print - what a command has built, to standard output. A buffer that failed is an error. */
#pragma once
#include "common/document.h"

/* As it is: for JSON, and for text whose hostile parts have been escaped. */
MUST_CHECK bool print_text(const struct buf *text, struct error *err);
MUST_CHECK bool print_line(const struct buf *line, struct error *err); /* and a newline */
/* As one line, with its hidden characters spelled out. */
MUST_CHECK bool print_visible_line(const struct buf *line, struct error *err);
MUST_CHECK bool print_json(struct doc doc, struct error *err); /* on one line */
