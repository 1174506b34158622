/* serve - `warden-executor serve`: take signed jobs from Kafka, claim, run and report them. */
#pragma once

int serve_command(int argc, char **argv);
