"""What the docs and examples show, run."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")
COMMANDS = [c for c in re.findall(r"^\$ perfmodel (.*)", TEXT, re.MULTILINE) if ".toml" not in c]


@pytest.fixture(autouse=True)
def elsewhere(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_in_the_docs_runs(cli, command, request):
    if command.startswith("analyze"):
        request.getfixturevalue("compiler")
        shutil.copytree(ROOT / "examples", "examples")
    outcome = cli(*shlex.split(command, comments=True))
    assert outcome.status == 0 and outcome.out, outcome.err


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(capsys, example, request):
    if example.name.startswith("analyze"):
        request.getfixturevalue("compiler")
    runpy.run_path(str(example))
    assert "/s" in capsys.readouterr().out


def test_every_link_leads_somewhere():
    for page in [*PAGES, *ROOT.glob("validation/**/README.md")]:
        for target in re.findall(r"\]\((?!https)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_the_readme_shows_what_the_headline_prints(cli):
    opening = cli("roofline", "--kernel", "smem", "--gpu", "t4").out.split("\n\n")[0]
    assert opening in TEXT
