/* attributes - give a file the extended attributes of the one that it replaces.
 *
 * Errors:  none. What cannot be copied is left out.
 * Threads: one at a time.
 */
#pragma once

/* Access control lists are among them. Like a write in place, this drops capabilities. */
void attributes_copy(int from, int to);
