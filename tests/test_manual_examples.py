"""The examples of a page run as they stand, one after another."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["checkpoints", "compile", "extending", "jax", "optimisers", "training", "utilities"])
@pytest.mark.filterwarnings("error:.*falls back to eager")
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    namespace = {"__name__": "__main__"}
    for example in examples:
        exec(example, namespace)
