/* capabilities - an executor tells the warden which levels of isolation it has.
 *
 * A POST of {"levels": [NAME], "made_at": MS}, with the headers of a claim. It is only shown to
 * people: no job is routed by it, and an executor refuses what it cannot run whatever it said.
 */
#pragma once

#define OFFER_PATH "/v1/executors/offer"
