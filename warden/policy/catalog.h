/* catalog - an agent's tools, described for a model, with a JSON Schema of the parameters.
 *
 * A schema asks for values as the rules see them. The warden takes more (it repairs and
 * normalises), and checks what a schema cannot say: the syntax of paths, URLs, addresses and
 * commands.
 *
 * Trust:   all the text is the rule file's. Nothing of the rules, `run` or `sandbox` is told.
 */
#pragma once
#include "common/document.h"
#include "warden/policy/policy.h"

/* The MCP server's own tool. No rule file may use the name. */
#define CATALOG_RESULT_TOOL "warden_result"

enum { CATALOG_NAME_MAX_BYTES = 64 };
/* Whether the APIs of OpenAI, Anthropic and Gemini all take it as a tool's name. */
bool catalog_is_model_name(struct str name);

enum catalog_format {
    CATALOG_WARDEN,
    CATALOG_ANTHROPIC,
    CATALOG_OPENAI_CHAT,
    CATALOG_OPENAI_RESPONSES,
    CATALOG_MCP,
};
/* ERR_INVALID lists the names. */
MUST_CHECK bool catalog_format_named(struct str name, enum catalog_format *out, struct error *err);

/* Adds an item to the array `tools` for each tool. `session`, which may be empty, fills in the
 * defaults and choices that name one. `only`, unless it is empty, narrows the tools. */
MUST_CHECK bool catalog_put(struct arena *arena, struct doc tools, const struct rules *rules,
                            const struct agent *agent, struct str session, struct str_list only,
                            enum catalog_format format, struct error *err);
