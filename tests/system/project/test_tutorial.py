"""docs/tutorial.md, as a reader follows it in one shell.

A `sh` block is typed. A `text` block is what the block before it prints, with `...` for anything.
Any other block is saved under the name in its first line.
"""

import os
import re
import shlex
from pathlib import Path

from harness import ROOT, Process, need
from harness.manual import blocks

END = "end of block, status "


def test_the_tutorial_s_commands_print_what_it_shows(tmp_path):
    need("kcat")
    script, shown = ["trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT"], []
    for language, text in blocks(ROOT / "docs/tutorial.md"):
        if language == "sh":
            script += [text, f'echo "{END}$?"']
            shown.append(None)
        elif language == "text":
            shown[-1] = text
        else:
            name = re.match(r"# (\S+)\n", text)[1]
            script.append(f"printf %s {shlex.quote(text)} >{name}")

    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    env = {"HOME": tmp_path, "XDG_CACHE_HOME": cache}
    shell = Process(["bash", "-c", "\n".join(script)], tmp_path / "shell.log", env, cwd=ROOT)
    try:
        for number, expected in enumerate(shown):
            shell.wait_until(lambda n=number: shell.log().count(END) > n, f"block {number}")
            printed, status = re.findall(f"(.*?){END}(\\d+)", shell.log(), re.DOTALL)[number]
            if expected is None:
                assert status == "0", printed
            else:
                pattern = ".*".join(re.escape(part.strip("\n")) for part in expected.split("..."))
                assert re.search(pattern, printed, re.DOTALL), printed
    finally:
        shell.stop()
        for log in tmp_path.glob("**/*.log"):
            if ".warden" not in log.parts:
                print(log.name, log.read_text(errors="replace"), sep="\n")
    assert (tmp_path / "first-agent/board/news.txt").read_text() == "Lunch is at noon.\n"
