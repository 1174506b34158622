/* What is read from a traceparent is fit for a header and a log, and reads the same again. */
#include "tests/fuzz/fuzz.h"

#include "common/trace.h"

FUZZ_TARGET(trace)
{
    (void)arena;
    const struct traceparent read = traceparent_read(input);
    const struct str text = str_from(read.text);
    if (!text.len)
        return;
    REQUIRE(text.len == sizeof read.text - 1 && str_is_name(text, "-", text.len));
    REQUIRE(str_is(text, traceparent_read(text).text));
    REQUIRE(str_find(input, traceparent_trace_id(text)) < input.len);
}
