#include "tests/unit/unit.h"

#include "executor/report/capture.h"

#include <sodium.h>
#include <stdio.h>
#include <string.h>

#define M FILTER_MASK
#define SECRET "s3cr3t-Value/9"
#define HEX64 "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
#define A16 "a1B2c3D4e5F6g7H8"
#define LINE A16 A16 "+/" A16 "A1b2C3d4E5f6G7"
#define BEGIN                \
    "-----BEGIN RSA PRIVATE" \
    " KEY-----"
#define END "-----END RSA PRIVATE KEY-----"
#define BAD "\xEF\xBF\xBD"

/* Where filter.c moves its windows on, for short secrets. */
enum { FIRST_EDGE = 64 * KIB, SECOND_EDGE = 80 * KIB };

static struct filter *make_filter(struct arena *arena, struct str secret, struct str pattern)
{
    struct filter *filter = NULL;
    struct error err = {0};
    EXPECT_OK(filter_new(arena, (struct str_list){&secret, secret.len > 0},
                         (struct str_list){&pattern, pattern.len > 0}, &filter, &err));
    return filter;
}

static struct str text_of(const struct buf *buf)
{
    struct str text = {0};
    struct error err = {0};
    EXPECT_OK(buf_finish(buf, &text, &err));
    return text;
}

static void add_repeated(struct buf *out, const char *piece, size_t len)
{
    for (size_t i = 0, period = strlen(piece); i < len; i++)
        buf_add_byte(out, piece[i % period]);
}

static void expect_filtered(struct filter *filter, struct str text, struct str wanted)
{
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    filter_text(filter, text, &out);
    const struct str got = text_of(&out);
    EXPECT(str_equal(got, wanted), "%zu bytes, ending in: %.*s\ngave %zu, ending in: %.*s",
           text.len, STR_ARG(str_skip(text, text.len > 300 ? text.len - 300 : 0)), got.len,
           STR_ARG(str_skip(got, got.len > 300 ? got.len - 300 : 0)));
}

static const struct row {
    const char *text, *wanted; /* NULL: unchanged */
} rows[] = {
    {"commit 3b2d382a9c0e4f51b7d86a2c4e9f01735d8b6a4c\nsha256:" HEX64 "\n", NULL},
    {"id\t123e4567-e89b-12d3-a456-426614174000\r\n", NULL},
    {"Grüße, 世界 👩‍💻 مرحبا 100% \\u12 %4", NULL},
    {"task-management-service-deployment-7d9f8c6b5d sk-learn sk-hynix-2024-annual-report-final",
     NULL},
    {"headers = {\"Authorization\": f\"Bearer {token}\"}; -H \"Authorization: Bearer $T\"", NULL},
    {"authorization = get_authorization_header(request)\nAuthorization: not required", NULL},
    {"postgres://%s:%s@h ftp://u:${PASS}@h x://u:{pw}@h http://h:80/a@b ssh://git@h:22/r", NULL},
    {"{\"url\":\"http://h:80\",\"mail\":\"a@b\"}", NULL},
    {"if (line == \"" BEGIN "\") {\n    keep();\n} else if (line == \"" END "\")\n", NULL},
    {"-----BEGIN CERTIFICATE-----\n" LINE "\n-----END CERTIFICATE-----\n", NULL},
    {"s3cr3t-Value/ 3cr3t-Value/9", NULL},

    {"\033[1;31mred\033[0m \033]0;title\007a \033]8;;http://x\033\\b \033(Bc \033Pq\033\\d",
     "red a b c d"},
    {"a\007\010\177\xC2\x9B"
     "b 10%\r20%\r\n\033]cut off\nnext",
     "ab 10%\n20%\r\n\nnext"},
    {"\xFF \xC0\xAF \xED\xA0\x80 \xE2\x82 \xF4\x90\x80\x80",
     BAD " " BAD BAD " " BAD " " BAD " " BAD},

    {"a" SECRET "b " SECRET, "a" M "b " M},
    {"s3c\033[01;31m\033[Kr3t\033[m-Val\007ue/9", M},
    {"\033" SECRET " \033[" SECRET, M " " M},
    {"s3cr3t-Value\\/9 \\u0073\\x33cr3t-Value/9 s3cr3t%2dValue%2F9", M " " M " " M},

    {"AKIA"
     "IOSFODNN7EXAMPL3 aws_secret_access_key = " A16 A16 "a1B2/3D4",
     M " aws_secret_access_key = " M},
    {"AIza" A16 A16 "a-_ AccountKey=" LINE "==;", M " AccountKey=" M ";"},
    {"ghp_" A16 A16 "abcd github_pat_" A16 "_" A16 " \\nglpat-" A16 "abcd", M " " M " \\n" M},
    {"xoxb-"
     "1234-" A16 " hooks.slack.com/services/T0/B0/" A16,
     M " hooks.slack.com/services/" M},
    {"sk_live_" A16 " whsec_" A16 " sk-ant-api03-" A16 " KEY=sk-" A16 A16, M " " M " " M " KEY=" M},
    {"(eyJ" A16 ".eyJ" A16 "." A16 "-_)", "(" M ")"},
    {"warden_agent_" HEX64 " ed25519-secret:" A16 A16 "=", M " ed25519-secret:" M},
    {"https://u:p@ss@h/ redis://:pw@h", "https://u:" M "@h/ redis://:" M "@h"},
    {"> authorization: basic dTpw\r\n{\"Authorization\": \"Bearer a.b-c\"} X-Api-Key: " A16,
     "> authorization: basic " M "\r\n{\"Authorization\": \"Bearer " M "\"} X-Api-Key: " M},

    {"a\n" BEGIN "\n" LINE "\n" LINE "\nAb==\n" END "\nb", "a\n" M "\nb"},
    {BEGIN "\r\nProc-Type: 4,ENCRYPTED\r\n\r\n" LINE "\r\n" END, M},
    {"{\"key\": \"" BEGIN "\\n" LINE "\\nAb==\\n" END "\\n\"}", "{\"key\": \"" M "\\n\"}"},
    {"+" BEGIN "\n 2: " LINE "\n 3: Ab==\n 4: " END, "+" M},
    {BEGIN "\n" LINE "\nAbcd\nThe job goes on.", M "\nThe job goes on."},
    {BEGIN "\nAbcd", M},
    {"It starts late:\nAbcd\n" LINE "\nAb==\n" END "\n", "It starts late:\n" M "\n"},
    {"key-data: LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVktLS0tLQpN" A16 "==", "key-data: " M},

    {"EMP-123456 pin=é4711 too\nnext", M " pin=" M "\nnext"},
};

/* Alone, and lying across each edge of the windows. */
TEST(test_rows)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter *filter = make_filter(&arena, STR(SECRET), STR("EMP-\\d{6}|pin=\\K.*"));
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const size_t half = strlen(rows[i].text) / 2;
        const size_t leads[] = {0, FIRST_EDGE - half, SECOND_EDGE - half};
        for (size_t n = 0; n < ARRAY_LEN(leads); n++) {
            CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
            CLEANUP(buf_release) struct buf wanted = buf_with_limit(MIB);
            const size_t trail = n == 1 ? SECOND_EDGE - FIRST_EDGE : 0;
            for (struct buf *each = &text; each; each = each == &text ? &wanted : NULL) {
                add_repeated(each, ".", leads[n]);
                buf_add_text(each, n ? "\n" : "");
                buf_add_text(each,
                             each == &wanted && rows[i].wanted ? rows[i].wanted : rows[i].text);
                add_repeated(each, "\n.", trail);
            }
            expect_filtered(filter, text_of(&text), text_of(&wanted));
        }
    }
}

TEST(test_what_is_longer_than_a_window)
{
    static const struct {
        const char *before, *piece, *after, *wanted;
    } cases[] = {
        {BEGIN "\n", LINE "\n", LINE "\n" END "\nb", M "\nb"},
        {"a ghp_", A16, "\nb", "a " M "\nb"},
        {"s3cr3t", "\033[0m", "-Value/9", M},
    };
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter *filter = make_filter(&arena, STR(SECRET), STR(""));
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
        buf_add_text(&text, cases[i].before);
        add_repeated(&text, cases[i].piece, 300 * KIB);
        buf_add_text(&text, cases[i].after);
        expect_filtered(filter, text_of(&text), str_from(cases[i].wanted));
        assert_int_equal(filter_masked(filter), i + 1);
    }
}

TEST(test_a_pattern_that_cannot_be_evaluated_withholds_the_text)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter *filter = make_filter(&arena, STR(""), STR("(a|aa)+$"));
    expect_filtered(filter, STR("aaaa! aa"), STR("aaaa! " M));
    CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
    add_repeated(&text, "a", 60);
    add_repeated(&text, "! and so on", 200 * KIB);
    expect_filtered(filter, text_of(&text), STR(FILTER_WITHHELD));
    assert_int_equal(filter_masked(filter), 2);
}

TEST(test_files_that_are_not_text)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct filter *filter = make_filter(&arena, STR("abcdefgh"), STR(""));
    assert_true(filter_passes(filter, STR("\x89PNG\0\033]\xFF abcdefg")));
    assert_false(filter_passes(filter, STR("\x89PNG\0abcdefgh abcdefgh")));
    assert_false(filter_passes(filter, STR("a\0b\0c\0d\0e\0f\0g\0h\0")));
    assert_false(filter_passes(filter, STR("\0\033] sk_live_" A16)));
    assert_int_equal(filter_masked(filter), 3);
}

static size_t random_below(size_t bound)
{
    static uint64_t seed = 20261225;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % bound;
}

enum encoding {
    PLAIN,
    COLOURED,
    JSON,
    JSON_ALL,
    HEX,
    HEX_UPPER,
    URL,
    URL_ALL,
    BASE64,
    ENCODINGS = BASE64 + 12
};

/* Three alignments, two alphabets, wrapped or not. Returns how much may show at its start. */
static size_t add_base64(struct buf *out, struct str secret, unsigned variant)
{
    char bytes[128], text[256];
    const size_t shift = variant % 3, width = variant / 6 ? 1 + random_below(16) : SIZE_MAX;
    for (size_t i = 0; i < shift; i++)
        bytes[i] = (char)random_below(256);
    memcpy(bytes + shift, secret.ptr, secret.len);
    sodium_bin2base64(text, sizeof text, (unsigned char *)bytes, shift + secret.len,
                      variant / 3 % 2 ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                                      : sodium_base64_VARIANT_ORIGINAL);
    for (size_t i = 0; text[i]; i++)
        buf_printf(out, "%s%c", i > shift && i % width == 0 ? "\r\n" : "", text[i]);
    return shift;
}

static size_t add_encoded(struct buf *out, struct str secret, enum encoding encoding)
{
    if (encoding >= BASE64)
        return add_base64(out, secret, encoding - BASE64);
    for (size_t i = 0; i < secret.len; i++) {
        const char byte = secret.ptr[i];
        if (encoding == HEX || encoding == HEX_UPPER)
            buf_printf(out, encoding == HEX ? "%02x" : "%02X", byte);
        else if (encoding == URL_ALL || (encoding == URL && strchr("%&/+\"\\=?", byte)))
            buf_printf(out, encoding == URL ? "%%%02X" : "%%%02x", byte);
        else if (encoding == JSON_ALL)
            buf_printf(out, "\\u%04x", byte);
        else if (encoding == JSON && strchr("\"\\", byte))
            buf_printf(out, "\\%c", byte);
        else
            buf_printf(out, "%s%c", encoding == COLOURED ? "\033[1;32m" : "", byte);
    }
    return 0;
}

static void render(struct filter *filter, struct str text, size_t split, size_t room,
                   struct buf *out)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct capture capture;
    struct error err = {0};
    EXPECT_OK(capture_init(&capture, room, filter, &arena, &err));
    capture_add(&capture, str_slice(text, 0, split));
    capture_add(&capture, str_skip(text, split));
    buf_clear(out);
    capture_render(&capture, room, out);
}

/* What comes out has to be what comes out for a text that had the mask in it from the start. */
static void check_splits_and_cuts(struct filter *filter, struct str text, struct str wanted)
{
    CLEANUP(buf_release) struct buf got = buf_with_limit(MIB);
    CLEANUP(buf_release) struct buf cut = buf_with_limit(MIB);
    for (size_t at = 1; at <= text.len; at++) {
        render(filter, text, at, text.len + wanted.len, &got);
        EXPECT(str_equal(text_of(&got), wanted), "split at %zu: %s gave %s", at, text.ptr, got.ptr);
        render(filter, text, random_below(text.len), at, &got);
        render(filter, wanted, 0, at, &cut);
        EXPECT(str_equal(text_of(&got), text_of(&cut)), "cut to %zu: %s gave %s", at, text.ptr,
               got.ptr);
    }
}

static void check_at_edge(struct filter *filter, struct str text, struct str wanted, size_t edge)
{
    CLEANUP(buf_release) struct buf all = buf_with_limit(MIB);
    CLEANUP(buf_release) struct buf got = buf_with_limit(MIB);
    const size_t lead = edge - random_below(text.len), trail = SECOND_EDGE - edge;
    memset(buf_extend(&all, lead), ' ', lead);
    buf_add(&all, text);
    memset(buf_extend(&all, trail), ' ', trail);
    filter_text(filter, text_of(&all), &got);
    EXPECT(str_equal(str_trim(text_of(&got)), wanted), "after %zu bytes: %s", lead, text.ptr);
}

TEST(test_every_encoding_at_every_split_and_cut)
{
    for (size_t round = 0; round < 3; round++) {
        char bytes[32];
        const struct str secret = {bytes, 8 + 4 * round}; /* each length modulo 3 */
        for (size_t i = 0; i < secret.len; i++)
            bytes[i] = (char)(i % 2 ? "\"\\%/+?>~"[random_below(8)] : '!' + (int)random_below(94));
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct filter *filter = make_filter(&arena, secret, STR(""));
        for (unsigned encoding = 0; encoding < ENCODINGS; encoding++) {
            CLEANUP(buf_release) struct buf text = buf_with_limit(MIB);
            CLEANUP(buf_release) struct buf wanted = buf_with_limit(MIB);
            buf_add_text(&text, "é(");
            const size_t shown = strlen("é(") + add_encoded(&text, secret, encoding);
            buf_add_text(&text, ")é");
            buf_printf(&wanted, "%.*s" M ")é", (int)shown, text.ptr);
            check_splits_and_cuts(filter, text_of(&text), text_of(&wanted));
            check_at_edge(filter, text_of(&text), text_of(&wanted), FIRST_EDGE);
            check_at_edge(filter, text_of(&text), text_of(&wanted), SECOND_EDGE);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rows),
        cmocka_unit_test(test_what_is_longer_than_a_window),
        cmocka_unit_test(test_a_pattern_that_cannot_be_evaluated_withholds_the_text),
        cmocka_unit_test(test_files_that_are_not_text),
        cmocka_unit_test(test_every_encoding_at_every_split_and_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
