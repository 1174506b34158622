/* What schema_import.c, which combines schemas, shares with schema_import_type.c. */
#pragma once
#include "warden/authoring/schema_import.h"

struct importer {
    struct declaration_draft *draft;
    const struct json *root;
    struct declaration *quotes;
    bool is_old_draft; /* in which nothing beside a "$ref" counts */
    size_t losses;     /* grows whenever a declaration takes more than its schema */

    struct target *targets; /* of references */
    struct names type_names;
    bool doubts_recursion, misjudged_recursion;
};

/* A schema, and the way to it. */
struct place {
    const struct json *schema;
    const struct place *outer;
    struct str label; /* the nearest field's name */
    struct str path;  /* if a reference led here */
    int depth;
};

static inline struct place place_inside(const struct place *outer, const struct json *schema)
{
    return (struct place){schema, outer, outer->label, .depth = outer->depth + 1};
}

/* Something else refuses values that are not of `kinds`, so the result need not. */
struct declaration import_schema(struct importer *im, const struct place *at, unsigned kinds);
/* The same for what is under that keyword, or any value if there is no such. */
struct declaration import_keyword(struct importer *im, const struct place *at, const char *keyword,
                                  unsigned kinds);
struct declaration import_nothing(struct importer *im);
struct declaration import_not(struct importer *im, struct declaration excluded);
/* Notes that a keyword is left out. */
void import_lose(struct importer *im, const struct place *at, const char *keyword, const char *why);
void import_note(struct importer *im, const struct place *at, const char *keyword,
                 const char *text);

/* By the keywords of each of those kinds. Those that no value can fit are left out. */
struct declaration import_types(struct importer *im, const struct place *at, unsigned kinds);
bool import_has_type_keywords(const struct json *schema);
/* `values` is "enum" or "const". False if they are left out. */
bool import_choices(struct importer *im, const struct place *at, const struct json *values,
                    unsigned kinds, struct declaration *out);
/* Objects that have all of these names. `names` is a list of them. */
struct declaration import_having(struct importer *im, const struct place *at,
                                 const struct json *names);
/* Adds the properties that `fields` lacks. Unless `as_declared`, as optional and of any type. */
void import_properties(struct importer *im, const struct place *at, bool as_declared,
                       struct declaration *fields);
/* Adds to `object` its keys but for `fields`, and to `fields` its properties. */
void import_object(struct importer *im, const struct place *at, struct declaration *fields,
                   struct declaration *object);
bool import_admits_name(const struct importer *im, struct str name);
bool import_is_open(const struct json *schema);
