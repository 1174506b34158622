#include "executor/sandbox/argv_json.h"

void argv_json_add(struct doc array, const char *line)
{
    for (struct str word, rest = str_from(line); rest.len;) {
        str_cut(rest, ' ', &word, &rest);
        doc_string(array, NULL, word);
    }
}

struct doc argv_json_command(struct doc run, const char *variables)
{
    doc_text(run, "kind", "command");
    const struct doc step = doc_object(doc_array(run, "steps"), NULL);
    doc_text(step, "when", "always");
    const struct doc command = doc_object(doc_array(step, "pipeline"), NULL);
    argv_json_add(doc_array(command, "env"), variables);
    return doc_array(command, "words");
}
