/* The declaration that follows from an inferred type. */
#include "warden/authoring/inferred_type.h"

static bool reads_as(const struct inferred_type *inferred, enum inferred_type_reading reading)
{
    return (inferred->readings & ~inferred->misfits & reading) != 0;
}

const struct inferred_type *inferred_type_command(const struct inferred_type *parameters)
{
    const struct inferred_type *field = parameters->fields;
    while (field && !reads_as(field, READS_AS_COMMAND))
        field = field->next;
    return field;
}

/* Strings that a repair would make something else do not count, if that was seen too. */
static unsigned kinds_of(const struct inferred_type *inferred)
{
    const unsigned kinds = inferred->kinds;
    if ((kinds & ~(unsigned)TAKES_NULL) == TAKES_STRING || !reads_as(inferred, READS_AS_OTHER_KIND))
        return kinds;
    return (kinds & ~(unsigned)TAKES_STRING) | inferred->quoted_kinds;
}

static const char *string_type_of(const struct inferred_type *inferred)
{
    return reads_as(inferred, READS_AS_URL)     ? "url"
           : reads_as(inferred, READS_AS_EMAIL) ? "email"
           : reads_as(inferred, READS_AS_PATH)  ? "path"
                                                : "string";
}

// NOLINTBEGIN(misc-no-recursion): learning caps the depth

static struct declaration declare(struct declaration_draft *draft,
                                  const struct inferred_type *inferred, struct str name);

static struct declaration declare_fields(struct declaration_draft *draft,
                                         const struct inferred_type *object,
                                         const struct inferred_type *command)
{
    struct declaration fields = DECLARATION_MAP;
    for (const struct inferred_type *field = object->fields; field; field = field->next) {
        struct declaration one = field == command ? declaration_of(draft, "command", TAKES_STRING)
                                                  : declare(draft, field, field->name);
        one.optional =
            field->given < object->objects || (field == command && field->kinds & TAKES_NULL);
        declaration_add(draft, &fields, field->name, one);
    }
    return fields;
}

static struct declaration declare(struct declaration_draft *draft,
                                  const struct inferred_type *inferred, struct str name)
{
    unsigned kinds = inferred ? kinds_of(inferred) : TAKES_NULL;
    if (kinds == TAKES_NULL || inferred->kinds == TAKES_ALL) {
        declaration_note(draft, "nothing shows the type of \"%.*s\", or of a part of it",
                         STR_ARG(name));
        return declaration_any(draft);
    }
    struct declaration each = DECLARATION_LIST;
    for (unsigned taken = 0; kinds; kinds &= ~taken) {
        const char *type = declaration_type_of(kinds, &taken);
        struct declaration one =
            declaration_of(draft, taken == TAKES_STRING ? string_type_of(inferred) : type, taken);
        if (taken == TAKES_LIST)
            declaration_add(draft, &one, STR("items"), declare(draft, inferred->items, name));
        if (taken == TAKES_OBJECT && inferred->fields)
            declaration_add(draft, &one, STR("fields"), declare_fields(draft, inferred, NULL));
        if (taken == TAKES_OBJECT && (!inferred->fields || inferred->is_open))
            declaration_add(draft, &one, STR("others"), declare(draft, NULL, name));
        declaration_add(draft, &each, (struct str){0}, one);
    }
    return declaration_union(draft, each, false);
}

// NOLINTEND(misc-no-recursion)

void inferred_type_declare(struct declaration_draft *draft, const struct inferred_type *parameters)
{
    draft->parameters = declare_fields(draft, parameters, inferred_type_command(parameters));
    draft->all_parameters = DECLARATION_MAP;
    if (!parameters->is_open)
        return;
    declaration_note(draft, "some names are too long, or there are too many, so any are taken");
    declaration_add(draft, &draft->all_parameters, STR("others"), declaration_any(draft));
}
