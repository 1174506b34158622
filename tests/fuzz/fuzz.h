/* fuzz - what the libFuzzer targets share. Each file here is one target, and all are one program.
 *
 * A target ends the process, by REQUIRE(), when a parser breaks what its header promises. NAME.dict
 * has its words, and seeds/NAME/ its first inputs.
 */
#pragma once
#include "warden/policy/policy.h"

struct fuzz_target {
    const char *name;
    /* The input ends where its memory does, so that reading on shows. */
    void (*run)(struct arena *arena, struct str input);
    struct fuzz_target *next;
};

void fuzz_register(struct fuzz_target *target);

#define FUZZ_TARGET(name)                                              \
    static void fuzz_##name(struct arena *arena, struct str input);    \
    __attribute__((constructor)) static void register_##name(void)     \
    {                                                                  \
        static struct fuzz_target target = {#name, fuzz_##name, NULL}; \
        fuzz_register(&target);                                        \
    }                                                                  \
    static void fuzz_##name(struct arena *arena, struct str input)

/* Passes on a parser's answer. A refusal has to blame the input, and say why. */
bool fuzz_accepted(bool accepted, const struct error *err);
#define FUZZ_ACCEPTS(call) fuzz_accepted((call), &err)

/* The bytes of a buffer that has to be sound. */
struct str fuzz_text(const struct buf *buf);
/* No character hides or acts on a terminal, but for line ends. */
bool fuzz_is_visible(struct str text);
/* Those of seeds/rules/all-kinds.yaml. */
const struct rules *fuzz_sample_rules(void);
/* An empty folder. From then on, the target can write only beneath build/fuzz. */
int fuzz_yard(void);
/* Follows no link. Returns how many entries the folder itself had. */
size_t fuzz_empty_folder(int parent, const char *name);
