/* ports - free loopback ports for `warden dev`.
 *
 * Those of the last run are taken again where they are free, so that a shell that has read the
 * addresses, or an open page, outlives a restart.
 */
#pragma once
#include "common/error.h"

enum port { PORT_HTTP, PORT_KAFKA, PORT_CONTROLLER, PORT_POSTGRES, PORT_COUNT };

struct ports {
    struct {
        char text[8];
    } at[PORT_COUNT];
};

MUST_CHECK bool ports_choose(struct ports *ports, struct error *err);
