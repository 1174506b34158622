/* hint - tell an agent that used a wrong name which ones are right, in a few hundred bytes. */
#pragma once
#include "common/str.h"

struct hint {
    char text[800];
};

/* '"pth" (did you mean "path"?); its parameters are: path, lines', for a `what` of "parameter". */
struct hint hint_unknown(struct str name, const char *what, struct str_list known);
