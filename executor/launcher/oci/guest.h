/* guest - process 1 inside an OCI runtime. Its standard input is the channel of runtime.h. */
#pragma once

_Noreturn void guest_main(void);
