/* Neither an archive of ours nor a tar file writes beside the folder that it is unpacked in. */
#include "tests/fuzz/fuzz.h"

#include "common/io.h"
#include "executor/archive/archive.h"
#include "executor/image/untar.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

FUZZ_TARGET(archive)
{
    (void)arena;
    struct error err = {0};
    const int yard = fuzz_yard();
    REQUIRE(mkdirat(yard, "work", 0700) == 0);
    CLEANUP(closep) const int work = openat(yard, "work", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(closep) const int file = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(work >= 0 && io_write_all(file, input, &err) && lseek(file, 0, SEEK_SET) == 0);
    const bool is_ours = str_starts(input, STR(ARCHIVE_MAGIC));
    REQUIRE((is_ours ? archive_unpack : untar)(file, work, &err) || err.text[0] != '\0');
    REQUIRE(fuzz_empty_folder(yard, ".") == 1);
}
