/* schema_import - the declarations that mean what a tool's JSON Schema means (draft 4 to 2020-12).
 *
 * What cannot be expressed gets a note with its place in the schema. The declaration then takes
 * more than the schema does, and never less.
 *
 * Trust:   the schema is hostile. Work follows its size, and nothing is fetched.
 * Memory:  the draft points into the schema.
 */
#pragma once
#include "warden/authoring/declaration.h"

/* With `quotes`, no text that could be a sentence gets into the draft, and so before a model. The
 * descriptions then go to that map instead, each under the name of its field. `schema` is NULL for
 * a tool without parameters. */
void schema_import(struct declaration_draft *draft, const struct json *schema,
                   struct declaration *quotes);
