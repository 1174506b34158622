#include "warden/model/result.h"
#include "common/digest.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_REASON = 4096 };

/* An error's text is a clause. Text that ends as a sentence does is left as its author wrote it. */
static void put_reason(struct buf *out, struct str reason)
{
    const struct str kept = text_prefix(str_trim(reason), MAX_REASON);
    if (kept.len == 0 || (kept.len < MAX_REASON - 3 && strchr(".?!", kept.ptr[kept.len - 1]))) {
        json_put_string(out, "reason", kept);
        return;
    }
    char sentence[MAX_REASON + sizeof "..."];
    const char *stop = reason.len > MAX_REASON ? "..." : ".";
    json_put_string(out, "reason", text_sentence(kept, stop, sentence));
}

void result_put(struct buf *out, const struct result *result)
{
    json_open(out, NULL, '{');
    json_put_string(out, "request_id", result->request_id);
    json_put_text(out, "status", status_name(result->status));
    json_put_optional(out, "stage", result->stage);
    put_reason(out, result->reason);
    json_put_bool(out, "retryable", result->retryable);
    if (result->is_erased)
        json_put_bool(out, "erased", true);
    json_put_optional(out, "rule", result->rule);
    json_put_optional(out, "about", result->about);
    if (result->decided_by.count)
        json_put_strings(out, "decided_by", result->decided_by);
    if (result->marks.count)
        json_put_strings(out, "marks", result->marks);
    if (result->parameters.len)
        json_put_raw(out, "parameters", result->parameters);
    if (result->changed_to.len) {
        json_open(out, "changed_to", '{');
        json_put_string(out, "request_id", result->changed_to);
        if (result->changed_parameters)
            json_put_value(out, "parameters", result->changed_parameters);
        json_close(out, '}');
    }
    if (result->wants_output)
        json_put_bool(out, "wants_output", true);
    if (result->output)
        json_put_value(out, "output", result->output);
    if (result->printed)
        json_put_value(out, "printed", result->printed);
    json_close(out, '}');
}

bool result_from_report(const struct json *report, struct result *result, struct error *err)
{
    const struct str status = json_get_string(report, "status");
    const struct str reason = json_get_string(report, "reason");
    const struct json *output = json_get(report, "output");
    if (!str_is_among(status, "succeeded failed unknown") || reason.len == 0 ||
        (output && output->type != JSON_OBJECT))
        return fail(err, ERR_INVALID, "the executor's report is malformed");
    result->status = str_is(status, "succeeded") ? STATUS_SUCCEEDED
                     : str_is(status, "failed")  ? STATUS_FAILED
                                                 : STATUS_UNKNOWN;
    result->reason = reason;
    result->output = output;
    return true;
}

void result_from_receipt(const struct mailbox_receipt *receipt, struct result *result)
{
    result->status = receipt->succeeded ? STATUS_SUCCEEDED : STATUS_FAILED;
    result->retryable = !receipt->succeeded;
    result->reason = receipt->reason;
    result->output = receipt->output;
}

bool result_breaks_pin(const struct result *result)
{
    return json_get(json_get(result->output, "mcp"), "changed") != NULL;
}

struct derived_id result_derive_id(struct str topic, int64_t partition, int64_t offset,
                                   int64_t time_ms, struct str body)
{
    char numbers[72];
    snprintf(numbers, sizeof numbers, "%" PRId64 "\n%" PRId64 "\n%" PRId64, partition, offset,
             time_ms);
    struct derived_id id;
    snprintf(id.text, sizeof id.text, "k-%.32s",
             DIGEST_OF_LINES(topic, str_from(numbers), body).hex);
    return id;
}
