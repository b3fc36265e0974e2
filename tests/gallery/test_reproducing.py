import json

import pytest

import rl_triad as rt
from rl_triad import gallery
from rl_triad.gallery.entry import Entry

SLOW = ("lambda", "survivors", "tdrc-table")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (entry.is_long or name in SLOW))
        for name, entry in gallery.ENTRIES.items()
    ],
)
def test_every_claim_holds(name, tmp_path):
    found = rt.reproduce(name, tmp_path)
    assert found.claims
    assert found.passed, found
    assert [file.stat().st_size > 100 for file in found.files] == [True, True]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dqn-stability", {"seeds": 2, "steps": 1500}), ("td-gammon", {"games": 30, "trials": 5})],
)
def test_a_varied_run_is_shown_but_not_judged(name, settings, tmp_path):
    found = rt.reproduce(name, tmp_path, format="svg", style="slides", **settings)
    assert found.passed is None
    assert "not judged" in str(found)


def test_all_writes_one_page_and_a_false_claim_fails(cli, tmp_path, monkeypatch):
    def wrong(exhibit):
        """Is <b>one</b> two?"""
        exhibit.lines(exhibit.panels(), [0, 1], {"line": [1, 2]})
        exhibit.near("one", 1, 2, 0.5, "nowhere")

    monkeypatch.setattr(
        gallery,
        "ENTRIES",
        {
            "wrong": Entry(wrong, "Topic"),
            "spiral": gallery.ENTRIES["spiral"],
            "keepaway": gallery.ENTRIES["keepaway"],
        },
    )
    status, out, _ = cli("reproduce", "--all", "--format", "pdf", "--json")
    assert (status, [found["passed"] for found in json.loads(out)]) == (1, [False, True])
    page = (tmp_path / "figures/index.html").read_text()
    assert (page.count("data:image/png"), page.count(">FAIL")) == (2, 1)
    assert "&lt;b&gt;one" in page
    assert "http" not in page.replace("base64", " ").split("data:")[0]
    assert cli("reproduce", "spiral", "--set", "gamma=0.95")[0] == 0
