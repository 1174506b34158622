/* sign - Ed25519 keys and signatures, in the text forms that files and headers hold.
 *
 * What is signed is always: purpose, newline, subject, newline, body. So a signature made for one
 * kind of message, or for one agent or pool, is worth nothing for another.
 *
 * A public key is "ed25519:" and 32 bytes in base64. A key file is one line, "ed25519-secret:" and
 * the 32-byte seed in base64. A signature is 64 bytes in base64. All base64 is padded.
 */
#pragma once
#include "common/error.h"
#include "common/str.h"

#define SIGN_REQUEST "warden-request-v1" /* subject: the agent */
#define SIGN_JOB "warden-job-v1"         /* subject: the pool */
#define SIGN_CLAIM "warden-claim-v1"     /* subject: the executor's public key */
#define SIGN_LEASE "warden-lease-v1"     /* subject: the executor's public key */
#define SIGN_OUTCOME "warden-outcome-v1" /* subject: the executor's public key */
#define SIGN_OFFER "warden-offer-v1"     /* subject: the executor's public key */
#define SIGN_RECORD "warden-record-v1"   /* subject: the signer's public key */

struct sign_key {
    unsigned char secret[64];
    char public_text[53];
};

struct signature {
    char text[89];
};

void sign_key_generate(struct sign_key *key);
/* Mode 0600. Never replaces a file. */
MUST_CHECK bool sign_key_save(const struct sign_key *key, const char *path, struct error *err);
/* Refuses a file that every user can read. */
MUST_CHECK bool sign_key_load(const char *path, struct sign_key *key, struct error *err);
void sign_key_wipe(struct sign_key *key); /* for CLEANUP */

MUST_CHECK bool sign_check_public(struct str public_text, struct error *err);
MUST_CHECK bool sign_message(const struct sign_key *key, const char *purpose, struct str subject,
                             struct str body, struct signature *out, struct error *err);
/* True if one of the keys signed it. ERR_INVALID if none did; ERR_RETRY if we could not tell. */
MUST_CHECK bool sign_verify(struct str_list public_keys, const char *purpose, struct str subject,
                            struct str body, struct str signature, struct error *err);
