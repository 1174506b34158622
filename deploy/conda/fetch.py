"""usage: fetch.py install PINS FOLDER
       fetch.py pin SPEC... >NAME.sha256

`install` puts exactly the packages of a pin file into a folder. `pin` prints such a file for specs
like "nodejs=22", with all that they depend on; delete the lines that the programs can do without.
It uses conda's own library, and needs no conda.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

CHANNEL = (os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/") + "/conda-forge").lstrip("/")


async def fetch(pin_file: Path, folder: Path, scratch: Path) -> None:
    pins = dict(line.split() for line in pin_file.read_text().splitlines())
    names = [file.rsplit("-", 2)[0] for file in pins.values()]
    found = await Gateway(cache_dir=scratch / "index").query(
        [CHANNEL], ["linux-64", "noarch"], names, recursive=False
    )
    pinned = [p for part in found for p in part if p.sha256 and p.sha256.hex() in pins]
    if len(pinned) != len(pins):
        sys.exit(f"The channel does not have the packages that {pin_file.name} pins.")
    await install(pinned, folder, cache_dir=scratch / "packages", show_progress=False)
    for program in (folder / "bin").iterdir():
        if not program.is_symlink():
            program.chmod(0o755)


async def pin(specs: list[str], scratch: Path) -> None:
    packages = await solve(
        [CHANNEL],
        specs,
        gateway=Gateway(cache_dir=scratch),
        platforms=["linux-64", "noarch"],
        virtual_packages=VirtualPackage.detect(),
    )
    for package in sorted(packages, key=lambda each: each.file_name):
        print(f"{(package.sha256 or b'').hex()}  {package.file_name}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        match sys.argv[1:]:
            case ["install", pin_file, folder]:
                asyncio.run(fetch(Path(pin_file), Path(folder), Path(temporary)))
            case ["pin", *specs] if specs:
                asyncio.run(pin(specs, Path(temporary)))
            case _:
                sys.exit(__doc__)
