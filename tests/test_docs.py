"""The examples in the README and under docs/ run, and print what they show."""

import doctest
import importlib.util
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fourfold
import fourfold.metrics
from fourfold.formulas.catalogue import METRICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def having(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture
def beside_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", having("pycon"))
def test_python_examples(page, beside_examples):
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


@pytest.mark.parametrize("page", having("console"))
def test_command_examples(page, beside_examples):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, _, shown = example.replace("\\\n", " ").partition("\n")
        words = [sys.executable, "-X", "utf8", "-m", *shlex.split(command)]
        done = subprocess.run(words, capture_output=True, encoding="utf-8")
        printed = done.stdout + done.stderr
        assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed


RECIPES = re.findall(
    r"^## (.*?)\n.*?^```python\n(.*?)^```\s*^```text\n(.*?)^```",
    (ROOT / "docs" / "recipes.md").read_text("utf-8"),
    re.M | re.S,
)


@pytest.mark.parametrize(("title", "code", "shown"), RECIPES, ids=[own[0] for own in RECIPES])
def test_recipes(title, code, shown, beside_examples):
    for library in ("torch", "transformers"):
        if library in code and not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    for name in re.findall(r'^name = "(.+/.+)"', code, re.M):
        try:
            importlib.import_module("huggingface_hub").hf_hub_download(name, "model.safetensors")
        except Exception as error:
            pytest.skip(f"{name} cannot be fetched: {error}")
    Path("recipe.py").write_text(code, "utf-8")
    local = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    done = subprocess.run(
        [sys.executable, "recipe.py"], capture_output=True, text=True, env=os.environ | local
    )
    assert doctest.OutputChecker().check_output(shown, done.stdout, FLAGS), (
        done.stdout + done.stderr
    )


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples" / "README.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not leads_somewhere(*link)] == []


def test_the_table_of_metrics_is_the_declared_one():
    text = (ROOT / "docs" / "choosing.md").read_text("utf-8")
    rows = [f"| `{m.name}` | {m.meaning} | {m.misleads} |" for m in METRICS.values()]
    assert [row for row in rows if row not in text] == []


def test_every_public_function_has_an_example():
    public = [getattr(module, n) for module in (fourfold, fourfold.metrics) for n in module.__all__]
    functions = [item for item in public if inspect.isfunction(item)]
    for kind in fourfold.Evaluator, fourfold.Report:
        functions += [
            f for name, f in vars(kind).items() if inspect.isfunction(f) and name[0] != "_"
        ]
    assert len(functions) > 70
    assert [f.__name__ for f in functions if ">>>" not in (f.__doc__ or "")] == []
