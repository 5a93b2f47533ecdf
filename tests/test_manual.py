"""The manual builds, and its examples and the notebooks run on small data."""

import re
import shlex
import subprocess
import sys

import click
import nbformat
import pandas as pd
import pytest
from studies import ROOT

import hbci
from hbci.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
pytestmark = [
    pytest.mark.filterwarnings("ignore:The posterior of", "ignore:These trials cannot"),
]


def blocks(page, language):
    return re.findall(rf"(?<!not run -->\n)```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def finished():
    """Several examples begin with the same call."""
    return {}


@pytest.fixture
def small(tmp_path, monkeypatch, finished):
    """A checkout with two participants in each study, and calls that do little work."""
    for folder in "data", "notebooks":
        (tmp_path / folder).mkdir()
    (tmp_path / "models").symlink_to(ROOT / "models")
    for file in (ROOT / "data").glob("*.csv"):
        table = pd.read_csv(file, dtype=str)
        if "participant" in table:
            step = 4 if "s_V" in table else 1
            table[table.participant.isin(["1", "2"])][::step].to_csv(
                tmp_path / "data" / file.name, index=False
            )

    def shrink(name, **settings):
        def call(model, trials, *arguments, **keywords):
            key = name, str(model), str(trials).removeprefix("../"), str(keywords.get("tasks"))
            if key not in finished:
                finished[key] = real(
                    model, trials, *arguments, **keywords | settings | {"cores": 1}
                )
            return finished[key]

        real = getattr(hbci, name)
        monkeypatch.setattr(hbci, name, call)

    shrink("fit")
    shrink("fit_study")
    shrink("sample", draws=25, chains=2)
    shrink("recover", repeats=1, sizes=[30])
    monkeypatch.setattr("hbci.sampler.chains.STRETCH", 25)
    monkeypatch.setattr("hbci.sampler.preparation._MOST_STAGES", 0)
    monkeypatch.setattr("hbci.parallel.core_count", lambda cores: 1)
    monkeypatch.setattr(hbci.datasets, "liu2026", lambda: hbci.read_trials("../data/demo.csv"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.stem)
def test_python_examples_run(page, small):
    exec("\n".join(blocks(page, "python")), {"hbci": hbci})


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_run(path, small, monkeypatch):
    nbformat.validate(notebook := nbformat.read(path, 4))
    monkeypatch.chdir("notebooks")
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    exec(code.replace("%matplotlib inline", ""), {})


def test_commands_in_the_manual_parse_and_name_real_files():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("hbci ")]
    assert len(commands) > 20
    for name, *arguments in commands:
        options = main.commands[name].make_context(name, arguments, click.Context(main)).params
        if str(options.get("path")).startswith("data/"):
            for model in filter(None, [options.get("model"), *options.get("models", ())]):
                source = ROOT / model if model.endswith(".toml") else model
                hbci.Model(source).prepare(ROOT / options["path"])


def test_model_files_in_the_manual_load(tmp_path):
    files = blocks(ROOT / "docs" / "own-experiment.md", "toml")
    for text in files:
        (tmp_path / "model.toml").write_text(text)
        assert hbci.Model(tmp_path / "model.toml").observer.own_parameters()
    assert len(files) == 2


def test_the_reference_has_every_command_name_and_key():
    text = (ROOT / "docs" / "reference.md").read_text()
    keys = hbci.Model("Const-SingleGaussian").specification.__struct_fields__
    wanted = [
        *(f"`hbci {name}" for name in main.commands),
        *(f"`{k}`" for k in (*hbci.__all__, *keys)),
    ]
    assert [name for name in wanted if name not in text] == []


def test_the_site_builds_without_broken_links(tmp_path):
    command = [
        sys.executable,
        "-m",
        "mkdocs",
        "build",
        "--strict",
        "--quiet",
        "--site-dir",
        tmp_path,
    ]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
