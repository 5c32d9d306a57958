"""The programs in the manual."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_a_pages_programs_run_in_order(page, tmp_path, monkeypatch):
    programs, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL), {}
    assert programs
    monkeypatch.chdir(tmp_path)
    for program in programs:
        exec(compile(program, page, "exec"), names)
