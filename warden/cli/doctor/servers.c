#include "common/doctor_output.h"
#include "warden/cli/doctor/doctor.h"

#include <stdio.h>

void findings_add(struct findings *findings, const char *name, enum finding finding,
                  const char *format, ...)
{
    static const char *const states[] = {"holds", "weak", "FAILED"};
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    doctor_output_row(name, states[finding], text);
    fflush(stdout);
    findings->counts[finding]++;
}

bool doctor_examine_servers(const struct config *config)
{
    struct findings findings = {0};
    doctor_examine_proxy(config, &findings);
    if (config_text(config, "backup.folder"))
        doctor_examine_machine(config, &findings);
    if (config_text(config, "kafka"))
        doctor_examine_kafka(config, &findings);
    if (config_text(config, "postgres"))
        doctor_examine_postgres(config, &findings);
    doctor_examine_signon(config, &findings);
    doctor_examine_sinks(config, &findings);
    puts(findings.counts[FINDING_FAILED] ? "\nMend what has failed before relying on these servers."
         : findings.counts[FINDING_WEAK] ? "\nThe servers work. Mend what is weak for production."
                                         : "\nThe servers are sound.");
    return findings.counts[FINDING_FAILED] == 0;
}
