#include "executor/filter/credential_patterns.h"

#include <pthread.h>

#define KEY "[A-Za-z0-9_-]"
#define ALNUM "[A-Za-z0-9]"
#define HAS_DIGIT "(?=" KEY "{0,64}[0-9])"
#define IS "[\"']? {0,8}[:=] {0,8}[\"']?"
/* Not inside a word; but "\n" in a JSON string and "%3D" in a URL end one. */
#define START "(?:(?<![A-Za-z0-9])|(?<=\\\\[nrt])|(?<=%[0-9A-F]{2}))"

/* Each starts where a word does, and masks what follows its \K, or else all. For linear time, a
 * repeat either has a bound, or cannot be followed by a failure, or cannot hold another start. */
static const char *const patterns[] = {
    /* Clouds */
    "(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])",
    "(?i:secret_?access_?key|aws_session_token)" IS "\\K[A-Za-z0-9/+]{40,}+=*+",
    "(?:AccountKey|SharedAccessKey)=\\K[A-Za-z0-9/+]{40,}+=*+",
    "(?:AIza" KEY "{35}|GOCSPX-" KEY "{24}|ya29\\." KEY "{20})" KEY "*+",
    "do[opr]_v1_[0-9a-f]{64}",
    /* Code hosts and registries */
    "gh[pousr]_" ALNUM "{30,}+",
    "(?:github_pat_|glpat-)" HAS_DIGIT KEY "{20,}+",
    "(?:npm_" ALNUM "{36}|pypi-AgE" KEY "{40})" KEY "*+",
    /* Slack and Stripe */
    "(?:xox[abceprs]|xapp)-[0-9][A-Za-z0-9-]{9,}+",
    "hooks\\.slack\\.com/(?:services|workflows|triggers)/\\K[A-Za-z0-9/]{20,}+",
    "(?:[sr]k_(?:live|test)_|whsec_)" ALNUM "{16,}+",
    /* Model APIs */
    "sk-(?:(?:ant|proj|svcacct|admin|or)-" KEY "{20,}+|" ALNUM "{32,}+)",
    "(?:hf_|gsk_|xai-)" ALNUM "{30,}+",
    /* JSON Web Tokens */
    "(?<![_-])eyJ" KEY "{8,}+\\." KEY "{2,}+\\." KEY "*+",
    "eyJ" KEY "{8,256}+\\.eyJ" KEY "{2,}+(?:\\." KEY "*+)?",
    /* Our own */
    "warden_[a-z]{1,16}_[0-9a-f]{64}",
    "ed25519-secret:\\K[A-Za-z0-9/+]{20,}+=*+",
    /* A private key in base64 once more, as in a kubeconfig */
    "LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFURSBLRV|FQyBQUklWQVRFIEtFW|QUklWQVRFIEtFW|PUEVOU1NIIFBSSVZBVEU)"
    "[A-Za-z0-9/+]*+=*+",
    /* Headers */
    "(?i:authorization" IS "(?:bearer|basic|token|apikey|bot|negotiate|ntlm)) {1,8}"
    "\\K[A-Za-z0-9._~+/=:-]{4,}+",
    "(?i:authorization" IS "(?:digest|oauth|aws4-hmac-sha256)) \\K\\w{1,32}=[^\\r\\n]++",
    "(?i:authorization|x-api-key)[\"']?: {0,8}[\"']?\\K" HAS_DIGIT "[A-Za-z0-9._~+/=-]{16,}+",
};

/* A password in a URL, unless it is a placeholder in source code. */
#define IN_URL "[^\\s/?#\"<>\\\\]"
#define URL_PASSWORD                                                                          \
    "://[^\\s/?#\"<>\\\\:]{0,256}+:\\K(?!\\$[{(]|\\$[A-Z_]{1,64}@|\\{|%s@|\\*{1,64}@)" IN_URL \
    "{1,2048}(?=@)"

static struct arena arena;
static const struct regex *pattern;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static bool compile(struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(16 * KIB);
    buf_add_text(&source, URL_PASSWORD "|" START "(?:");
    for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
        buf_printf(&source, "%s%s", patterns[i], i + 1 < ARRAY_LEN(patterns) ? "|" : ")");
    struct str text;
    arena_release(&arena);
    arena = arena_with_limit(MIB);
    return buf_finish(&source, &text, err) && regex_new(&arena, text, REGEX_MASK, &pattern, err);
}

bool credential_patterns_get(const struct regex **out, struct error *err)
{
    pthread_mutex_lock(&lock);
    const bool ready = pattern || compile(err);
    *out = pattern;
    pthread_mutex_unlock(&lock);
    return ready;
}
