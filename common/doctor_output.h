/* doctor_output - the rows that `warden doctor` prints. Their text may be hostile. */
#pragma once

void doctor_output_row(const char *name, const char *state, const char *text);
void doctor_output_detail(const char *name, const char *state, const char *text); /* indented */
