/* cell - `warden-executor cell`, which `warden agent run` starts. */
#pragma once

int cell_command(int argc, char **argv);
