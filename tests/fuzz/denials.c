/* Whatever a job asks DNS or a guest reports, a name comes out as a short, harmless word. */
#include "tests/fuzz/fuzz.h"

#include "executor/sandbox/denials.h"

#include <string.h>

FUZZ_TARGET(denials)
{
    (void)arena;
    struct denials asked = {0}, reported = {0};
    denials_add_query(&asked, input);
    denials_add_query(&asked, str_skip(input, 1));
    if (input.len)
        memcpy(&reported, input.ptr, str_slice(input, 0, sizeof reported).len);
    for (size_t i = 0; i < 2 * (size_t)DENIALS_NAMES; i++) {
        const struct denials_name name = denials_name(i % 2 ? &asked : &reported, i / 2);
        REQUIRE(!name.text[0] || str_is_name(str_from(name.text), "-_.?", DENIALS_NAME_BYTES - 1));
    }
}
