/* csv - rows of RFC 4180 that are safe to open in a spreadsheet.
 *
 * Trust:   cells may be hostile. None becomes a formula, or spills into another row.
 */
#pragma once
#include "common/buf.h"

/* Hidden characters are spelled out, and a cell that is too long ends in "...". */
void csv_add_row(struct buf *out, const struct str *cells, size_t count);
