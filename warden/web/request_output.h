/* request_output - what jobs printed, for a request's page. */
#pragma once
#include "common/document.h"

void request_output_put_result(struct doc data, const struct json *result); /* for result.html */
void request_output_put_diff(struct doc data, struct str text);             /* for diff.html */
/* For preview.html. `preview` is as in warden/present/preview_view.h. Adds nothing for NULL. */
void request_output_put_preview(struct doc data, const struct json *preview);
