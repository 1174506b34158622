/* private_keys - find private keys in PEM, OpenSSH and PGP armour.
 *
 * A key is a BEGIN or an END line with base64 beside it, so one that lacks either end is found too,
 * and source code that only mentions the line is left alone. Its lines may be indented, numbered,
 * quoted or joined by "\n".
 */
#pragma once
#include "executor/filter/window.h"

/* `open` is the end of a key's last full line if the key may go on from there, and else 0. Pass it
 * on to the next window, moved as the text was. */
void private_keys_mark(struct window *window, size_t *open);
