"""The manual's examples run, and its tables are complete."""

import inspect
import io
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from rl_triad.agents import built_in_agents
from rl_triad.envs import catalog
from rl_triad.gallery import ENTRIES
from rl_triad.metrics import METRICS

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"(?:Save\sthis\sas\s`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in text(page)])
def test_every_example_runs(page, cli, tmp_path, monkeypatch):
    for folder in ("agents", "benchmarks", "envs"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.setattr("sys.stdin", io.StringIO("1\n2\n"))
    namespace = {"__name__": "example"}
    for file, language, code in BLOCK.findall(text(page)):
        if file:
            (tmp_path / file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        else:
            assert language == "sh"
            for command in re.findall(r"rl-triad (.*)", code):
                status, _, complaint = cli(*shlex.split(command, comments=True))
                assert status == 0, f"{command}: {complaint}"
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"\W+", "-", heading.lower()) for heading in headings]


def test_every_name_and_setting_is_listed():
    problems = [
        word
        for name in catalog.PROBLEMS
        for word in (name, *inspect.signature(catalog.definition(name)).parameters)
    ]
    agents = [word for name, cls in built_in_agents().items() for word in (name, *cls.model_fields)]
    wanted = {
        "problems.md": problems,
        "agents.md": agents,
        "studies.md": METRICS,
        "gallery.md": ENTRIES,
    }
    assert [(page, w) for page in wanted for w in wanted[page] if f"`{w}`" not in text(page)] == []
