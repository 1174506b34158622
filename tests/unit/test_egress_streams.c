/* What the proxy reads in pieces gives the same result wherever the pieces end. */
#include "tests/unit/unit.h"

#include "executor/egress/credential_redact.h"
#include "executor/egress/http_message.h"
#include "executor/egress/sni.h"

#include <string.h>

#define SERVER_NAME "\0\0\0\x08\0\x06\0\0\x03x.y"
#define PADDING "\0\x15\0\x01\0"

static struct str bytes_of(const struct buf *buf)
{
    return (struct str){buf->ptr, buf->len};
}

static void add_hello(struct buf *out, struct str extensions, size_t record_bytes)
{
    CLEANUP(buf_release) struct buf hello = buf_with_limit(KIB);
    buf_printf(&hello, "\1%c%c%c\3\3%32s", 0, 0, (int)(43 + extensions.len), "random");
    buf_add(&hello, STR("\0\0\2\x13\1\1\0\0"));
    buf_add_byte(&hello, (char)extensions.len);
    buf_add(&hello, extensions);
    for (size_t at = 0; at < hello.len; at += record_bytes) {
        const struct str part = str_slice(bytes_of(&hello), at, at + record_bytes);
        buf_printf(out, "\x16\3\1%c%c", 0, (int)part.len);
        buf_add(out, part);
    }
}

TEST(greetings)
{
    static const struct {
        const char *name;
        struct str extensions;
        enum sni_verdict want;
    } rows[] = {
        {"a name", STR_INIT(PADDING SERVER_NAME), SNI_NAMED},
        {"no name", STR_INIT(PADDING), SNI_NAMELESS},
        {"two extensions", STR_INIT(SERVER_NAME SERVER_NAME), SNI_MALFORMED},
        {"two names", STR_INIT("\0\0\0\x0a\0\x08\0\0\1x\0\0\1y"), SNI_MALFORMED},
        {"a NUL in it", STR_INIT("\0\0\0\x08\0\x06\0\0\x03x\0y"), SNI_MALFORMED},
        {"an empty name", STR_INIT("\0\0\0\x05\0\x03\0\0\0"), SNI_MALFORMED},
        {"an overrun", STR_INIT(SERVER_NAME "\0\x15\0\x09"), SNI_MALFORMED},
    };
    char name[SNI_NAME_BYTES];
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        for (size_t record_bytes = 1; record_bytes < 80; record_bytes++) {
            CLEANUP(buf_release) struct buf wire = buf_with_limit(KIB);
            add_hello(&wire, rows[i].extensions, record_bytes);
            for (size_t len = 0; len <= wire.len; len++)
                EXPECT(sni_read((struct str){wire.ptr, len}, name) ==
                           (len < wire.len ? SNI_INCOMPLETE : rows[i].want),
                       "%s, in records of %zu, up to %zu", rows[i].name, record_bytes, len);
            EXPECT(rows[i].want != SNI_NAMED || strcmp(name, "x.y") == 0, "%s", name);
        }
    assert_int_equal(sni_read(STR("GET /"), name), SNI_NOT_TLS);
    assert_int_equal(sni_read(STR("\x16\3\1\0\1\1\x17\3\1\0\1x"), name), SNI_MALFORMED);
    static const char endless[SNI_MAX_BYTES] = "\x16\3\1\xff\xff";
    assert_int_equal(sni_read((struct str){endless, sizeof endless}, name), SNI_MALFORMED);
}

TEST(requests)
{
    const struct str text =
        STR("PUT /a?b HTTP/1.1\r\nEmpty:\r\nOne: x y \r\n"
            "Transfer-Encoding: Chunked\r\n\r\n"
            "2\r\nab\r\n1;c=d\r\ne\r\n0\r\nLate: z\r\n\r\nGET / HTTP/1.1\r\n\r\n");
    for (size_t step = 1; step <= text.len; step++) {
        struct error err = {0};
        CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
        CLEANUP(http_message_release) struct http_message message;
        http_message_init(&message, HTTP_REQUEST);
        for (size_t at = 0; at < text.len; at += step) {
            struct str piece = str_slice(text, at, at + step);
            if (message.state == HTTP_MESSAGE_IN_HEAD)
                EXPECT_OK(http_message_read_head(&message, &piece, &err));
            if (piece.len)
                EXPECT_OK(http_message_read_body(&message, &piece, &body, &err));
        }
        EXPECT(message.state == HTTP_MESSAGE_DONE && str_is(message.line, "/a?b") &&
                   message.field_count == 3 && str_is(http_message_get(&message, "one"), "x y") &&
                   str_is(bytes_of(&body), "abe"),
               "in pieces of %zu", step);
    }
}

TEST(echoes)
{
    const struct str secret = STR("key-key-1"), text = STR("key-key-key-1 {key-key-1}key-key-");
    for (size_t step = 1; step <= text.len; step++) {
        CLEANUP(credential_redact_release)
        struct credential_redact echo = credential_redact_of((struct str_list){&secret, 1});
        CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
        for (size_t at = 0; at < text.len; at += step)
            credential_redact_pass(&echo, str_slice(text, at, at + step), at + step >= text.len,
                                   &out);
        EXPECT(str_is(bytes_of(&out), "key-********* {*********}key-key-"), "%s", out.ptr);
    }
}

TEST(a_right_guess_is_held_back_like_a_wrong_one)
{
    const struct str secret = STR("key-key-1"), guesses[] = {STR("{} key"), STR("{} kez")};
    for (size_t i = 0; i < ARRAY_LEN(guesses); i++) {
        CLEANUP(credential_redact_release)
        struct credential_redact echo = credential_redact_of((struct str_list){&secret, 1});
        CLEANUP(buf_release) struct buf out = buf_with_limit(KIB);
        credential_redact_pass(&echo, guesses[i], false, &out);
        EXPECT(str_is(bytes_of(&out), "{} "), "%s", out.ptr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(greetings), cmocka_unit_test(requests), cmocka_unit_test(echoes),
        cmocka_unit_test(a_right_guess_is_held_back_like_a_wrong_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
