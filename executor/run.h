/* run - `warden-executor run`, which `warden exec` starts: jobs with no server and no signature. */
#pragma once

int run_command(int argc, char **argv);
