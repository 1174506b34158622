#include "warden/oidc/claims.h"
#include "warden/policy/policy.h"

/* A name with dots is a claim's own, as URLs are, or else a path: realm_access.roles. */
static const struct json *find_in(const struct json *object, struct str name)
{
    struct str first = {0};
    while (!json_find(object, name) && str_cut(name, '.', &first, &name))
        object = json_find(object, first);
    return name.len ? json_find(object, name) : NULL;
}

static const struct json *find(const struct claims *claims, struct str name)
{
    return find_in(claims->token.claims, name) ?: find_in(claims->userinfo, name);
}

bool claims_are_complete(const struct oidc_settings *settings, const struct claims *claims)
{
    return find(claims, settings->name_claim) && find(claims, settings->groups_claim) &&
           find(claims, settings->roles_claim);
}

bool claims_name(const struct oidc_settings *settings, const struct claims *claims, struct str *out,
                 struct error *err)
{
    const struct json *name = find(claims, settings->name_claim);
    if (!json_is(name, JSON_STRING))
        return fail(err, ERR_INVALID,
                    "the provider sent no claim \"%s\" to name your account by. An operator can "
                    "choose another with oidc.name_claim",
                    settings->name_claim.ptr);
    if (!accounts_is_name(name->text))
        return fail(err, ERR_INVALID,
                    "your \"%s\" cannot name an account, which takes 1 to 128 of A-Z a-z 0-9 _ . @ "
                    "+ -. An operator can tie one to you with `warden user set NAME --subject`",
                    settings->name_claim.ptr);
    const struct json *verified = find(claims, STR("email_verified"));
    if (str_is(settings->name_claim, "email") && verified && !verified->truth &&
        !str_is(verified->text, "true"))
        return fail(err, ERR_INVALID, "the provider has not verified your e-mail address");
    *out = name->text;
    return true;
}

/* Sorted. Providers leave out a list that is empty, and some give a lone value for a list of one.
 */
static bool read_values(struct arena *arena, const struct claims *claims, struct str name,
                        struct str_list *out, struct error *err)
{
    const struct json *claim = find(claims, name);
    if (!claim && json_find(find(claims, STR("_claim_names")), name))
        return fail(err, ERR_INVALID,
                    "the provider left out the claim \"%s\", as some do when it is long. An "
                    "operator can have it send only the groups that warden uses",
                    name.ptr);
    if (!claim || json_is(claim, JSON_NULL))
        return true;
    const size_t count = json_is(claim, JSON_ARRAY) ? claim->count : 1;
    const struct json *item = json_is(claim, JSON_ARRAY) ? claim->first : claim;
    struct str *values = ARENA_NEW(arena, struct str, count, err);
    if (!values)
        return false;
    for (size_t i = 0; i < count; i++, item = item->next) {
        if (!json_is(item, JSON_STRING))
            return fail(err, ERR_INVALID, "the claim \"%s\" is not a list of names", name.ptr);
        values[i] = item->text;
    }
    *out = str_sort(values, count);
    return true;
}

static bool has_any(struct str_list sorted, struct str_list wanted)
{
    for (size_t i = 0; i < wanted.count; i++)
        if (str_sorted_has(sorted, wanted.items[i]))
            return true;
    return false;
}

static bool name_groups(struct arena *arena, const struct oidc_settings *settings,
                        struct str_list values, struct str_list *out, struct error *err)
{
    struct str *names = ARENA_NEW(arena, struct str, settings->group_count ?: values.count, err);
    size_t count = 0;
    if (!names)
        return false;
    for (size_t i = 0; i < settings->group_count; i++)
        if (has_any(values, settings->groups[i].values))
            names[count++] = settings->groups[i].name;
    for (size_t i = 0; settings->group_count == 0 && i < values.count; i++)
        if (rules_is_group_name(values.items[i]))
            names[count++] = values.items[i];
    *out = str_sort(names, count);
    return true;
}

bool claims_rights(struct arena *arena, const struct oidc_settings *settings,
                   const struct claims *claims, struct str_list asked, struct claims_rights *out,
                   struct error *err)
{
    struct str_list roles = {0}, values = {0}, groups = {0};
    if (!read_values(arena, claims, settings->roles_claim, &roles, err) ||
        !read_values(arena, claims, settings->groups_claim, &values, err) ||
        !name_groups(arena, settings, values, &groups, err))
        return false;
    if (has_any(roles, settings->admins))
        *out = (struct claims_rights){true, ROLE_ADMIN, groups};
    else if (has_any(roles, settings->auditors))
        *out = (struct claims_rights){true, ROLE_AUDITOR, groups};
    else if (settings->approvers.count ? has_any(roles, settings->approvers)
                                       : has_any(groups, asked) || str_list_has(groups, STR("*")))
        *out = (struct claims_rights){true, ROLE_APPROVER, groups};
    else
        *out = (struct claims_rights){0};
    return true;
}
