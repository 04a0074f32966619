"""Each example of docs/autograd.md ends in the error that its last line shows."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "autograd.md").read_text()


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=lambda code: "example")
def test_example(code):
    shown = code.splitlines()[-1].removeprefix("# RuntimeError: ").removeprefix("... ")
    with pytest.raises(RuntimeError, match=re.escape(shown)):
        exec(code, {})
