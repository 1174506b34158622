/* generalize - the narrowest conditions that hold for some sets of a tool's parameters.
 *
 * A number gets a range, and anything else a list of the values seen. Where values hardly ever
 * recur, a path gets its folder, a URL its site and folder, an address its domain, and a string is
 * left open. Only one list, the *axis*, grows beyond the first sample, so that two values are never
 * combined which were only seen apart. No list takes what was seen just once.
 *
 * A generalization proposes and the evaluator decides: what is written has to be tried before it is
 * believed.
 *
 * Trust:   values are hostile. None is taken that a rule would read as more than itself.
 * Memory:  a generalization lives in its arena, and points into the samples.
 */
#pragma once
#include "warden/policy/value.h"

struct sample {
    const struct value *value; /* all of a request's parameters */
    struct str session;
};

struct samples {
    struct sample *items;
    size_t count;
};

struct generalization;

/* Chooses the form of each condition from how the samples vary. No parameter among `guarded` is
 * left open. The generalization is empty. */
MUST_CHECK bool generalization_new(struct arena *arena, const struct parameter *declared,
                                   struct samples samples, struct str_list guarded,
                                   struct generalization **out, struct error *err);
size_t generalization_axis_count(const struct generalization *general); /* at least 1 */
void generalization_clear(struct generalization *general, size_t axis);

/* Widens the generalization to hold the sample, unless it cannot or would then hold one of
 * `barred`. */
void generalization_take(struct generalization *general, const struct sample *sample,
                         struct samples barred);
bool generalization_holds(const struct generalization *general, const struct sample *sample);

/* The parameters that have a condition, or else those with a part that is left open. */
enum generalization_parameters { GENERALIZATION_BOUND, GENERALIZATION_OPEN };
MUST_CHECK bool generalization_names(struct arena *arena, const struct generalization *general,
                                     enum generalization_parameters which, struct str_list *out,
                                     struct error *err);
/* The condition on one of the bound parameters, as a YAML map. */
void generalization_write(struct buf *out, const struct generalization *general, struct str name);
