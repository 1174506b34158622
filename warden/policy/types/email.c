#include "warden/policy/syntax/email.h"

#include "common/host.h"
#include "warden/policy/types/type.h"

static bool read_email(struct value_reading *reading, const struct json *json, struct value *value,
                       struct error *err)
{
    return value_expect(json, JSON_STRING, err) &&
           email_parse(reading->arena, json->text, &value->text, err);
}

/* Nearly every server delivers CEO@ and ceo@ to one mailbox. */
static bool alike_emails(const struct value *named, const struct value *value, size_t part)
{
    (void)part;
    return str_is_caseless(value->text, named->text.ptr);
}

static bool domain_holds(const struct judging *judging, const struct test *test,
                         const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    *holds = host_matches(test->operand.text, email_domain(value->text));
    return true;
}

const struct type type_email = {
    .name = "email",
    .options = TYPE_TEXT_OPTIONS,
    .read = read_email,
    .tests =
        (const struct test_kind[]){
            {"domain", TEST_TAKES_SCALARS, type_load_host, domain_holds},
            {0},
        },
    .alike = alike_emails,
    .alike_may_be_equal = true,
};
