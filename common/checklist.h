/* checklist - the rows that `warden doctor` prints. Their text may be hostile. */
#pragma once

void checklist_row(const char *name, const char *state, const char *text);
void checklist_detail(const char *name, const char *state, const char *text); /* indented */
