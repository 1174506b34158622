/* offer - keep the warden told of this executor's levels (common/offer.h). */
#pragma once

/* A thread's function, for a struct station. Returns when the program stops. */
void *offer_keep_telling(void *station);
