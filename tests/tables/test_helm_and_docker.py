"""The tables of helm and docker, against the --help of the programs on PATH.

Not part of `make test`: run it after changing a table, or to see what a newer version has added.
"""

import pytest

from harness.help_texts import cobra_pages, disagreements
from harness.programs import need


@pytest.mark.parametrize("program", ["helm", "docker"])
def test_the_table_has_every_subcommand_and_flag(program, tmp_path):
    pages = list(cobra_pages(need(program), (program,), tmp_path))
    assert len(pages) > 50 and sum(len(page.flags) for page in pages) > 1000
    assert disagreements(pages, tmp_path) == ([], [])
