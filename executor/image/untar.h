/* untar - write out a tar file, plain or compressed with gzip, bzip2, xz or zstd.
 *
 * Trust:   libarchive only reads. Nothing is written outside the folder or through a link. Owners,
 *          set-user-ID bits, attributes, devices and pipes are left out.
 */
#pragma once
#include "common/error.h"

MUST_CHECK bool untar(int tar_fd, int folder, struct error *err);
