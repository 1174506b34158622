/* doctor - `warden-executor doctor`: which layers of the sandbox hold here, and what to do. */
#pragma once

int doctor_command(int argc, char **argv);
