#include "executor/meters.h"

struct meters meters;
