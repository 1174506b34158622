#include "warden/policy/syntax/decimal.h"

#include <inttypes.h>
#include <string.h>

enum { EXPONENT_MAX_DIGITS = 18 };

/* A number that needs more padding than this is written with an exponent. */
static const struct str zeros = STR_INIT("000000000000000000000000");

struct spelling {
    struct str whole, fraction, exponent;
    bool negative, exponent_negative;
};

static bool take_digits(struct str *rest, struct str *digits)
{
    *digits = str_take_digits(rest);
    return digits->len > 0;
}

static struct str without_leading_zeros(struct str digits)
{
    while (str_take_byte(&digits, '0'))
        continue;
    return digits;
}

static bool split(struct str rest, struct spelling *out)
{
    out->negative = str_take_byte(&rest, '-');
    if (!take_digits(&rest, &out->whole) || (out->whole.len > 1 && out->whole.ptr[0] == '0'))
        return false;
    if (str_take_byte(&rest, '.') && !take_digits(&rest, &out->fraction))
        return false;
    if (str_take_byte(&rest, 'e') || str_take_byte(&rest, 'E')) {
        out->exponent_negative = !str_take_byte(&rest, '+') && str_take_byte(&rest, '-');
        if (!take_digits(&rest, &out->exponent))
            return false;
    }
    return rest.len == 0;
}

#define JOIN(arena, out, err, ...)                                                                 \
    join(arena, (const struct str[]){__VA_ARGS__}, ARRAY_LEN(((const struct str[]){__VA_ARGS__})), \
         out, err)

static bool join(struct arena *arena, const struct str *parts, size_t count, struct str *out,
                 struct error *err)
{
    size_t len = 0;
    for (size_t i = 0; i < count; i++)
        len += parts[i].len;
    char *end = ARENA_NEW(arena, char, len + 1, err);
    if (!end)
        return false;
    *out = (struct str){end, len};
    for (size_t i = 0; i < count; i++)
        if (parts[i].len)
            end = mempcpy(end, parts[i].ptr, parts[i].len);
    return true;
}

bool decimal_parse(struct arena *arena, struct str text, struct decimal *out, struct error *err)
{
    *out = (struct decimal){0};
    struct spelling parts = {0};
    if (!split(text, &parts))
        return fail(err, ERR_INVALID, "must be a number, written like 12, -0.5 or 1e3");

    struct str digits = parts.whole;
    if (parts.fraction.len > 0 && !JOIN(arena, &digits, err, parts.whole, parts.fraction))
        return false;
    digits = without_leading_zeros(digits);
    const int64_t point = (int64_t)digits.len - (int64_t)parts.fraction.len;
    while (digits.len > 0 && digits.ptr[digits.len - 1] == '0')
        digits.len--;
    if (digits.len == 0)
        return true;

    const struct str power = without_leading_zeros(parts.exponent);
    int64_t exponent = 0;
    if (power.len > EXPONENT_MAX_DIGITS || (power.len > 0 && !str_to_int(power, &exponent)))
        return fail(err, ERR_INVALID, "has an exponent of more than %d digits",
                    EXPONENT_MAX_DIGITS);
    *out = (struct decimal){
        .digits = digits,
        .point = parts.exponent_negative ? point - exponent : point + exponent,
        .negative = parts.negative,
    };
    return true;
}

static int sign_of(const struct decimal *number)
{
    if (number->digits.len == 0)
        return 0;
    return number->negative ? -1 : 1;
}

int decimal_compare(const struct decimal *a, const struct decimal *b)
{
    const int sign = sign_of(a);
    if (sign != sign_of(b))
        return sign - sign_of(b);
    if (a->point != b->point)
        return a->point > b->point ? sign : -sign;
    const int order = str_compare(a->digits, b->digits);
    return sign * ((order > 0) - (order < 0));
}

bool decimal_is_integer(const struct decimal *number)
{
    return number->point >= (int64_t)number->digits.len;
}

bool decimal_format(struct arena *arena, const struct decimal *number, struct str *out,
                    struct error *err)
{
    const struct str digits = number->digits;
    const struct str sign = number->negative ? STR("-") : STR("");
    const int64_t point = number->point, trailing = point - (int64_t)digits.len;

    if (digits.len == 0) {
        *out = STR("0");
        return true;
    }
    if (trailing > (int64_t)zeros.len || -point > (int64_t)zeros.len)
        return arena_printf(arena, out, err, "%s%c%s%.*se%" PRId64, sign.ptr, digits.ptr[0],
                            digits.len > 1 ? "." : "", STR_ARG(str_skip(digits, 1)), point - 1);
    if (trailing >= 0)
        return JOIN(arena, out, err, sign, digits, str_slice(zeros, 0, (size_t)trailing));
    if (point <= 0)
        return JOIN(arena, out, err, sign, STR("0."), str_slice(zeros, 0, (size_t)-point), digits);
    return JOIN(arena, out, err, sign, str_slice(digits, 0, (size_t)point), STR("."),
                str_skip(digits, (size_t)point));
}

bool decimal_is_step(const struct decimal *number)
{
    return sign_of(number) > 0 && number->digits.len <= DECIMAL_STEP_DIGITS;
}

bool decimal_is_multiple(const struct decimal *number, const struct decimal *step)
{
    int64_t divisor = 0;
    REQUIRE(str_to_int(step->digits, &divisor) && divisor > 0);
    const int64_t shift =
        (number->point - (int64_t)number->digits.len) - (step->point - (int64_t)step->digits.len);
    uint64_t rest = 0;
    for (size_t i = 0; i < number->digits.len; i++)
        rest = (10 * rest + (uint64_t)(number->digits.ptr[i] - '0')) % (uint64_t)divisor;
    /* The divisor has fewer than 64 twos or fives, so further tens change nothing. */
    for (int64_t i = 0; i < shift && i < 64; i++)
        rest = 10 * rest % (uint64_t)divisor;
    return number->digits.len == 0 || (shift >= 0 && rest == 0);
}
