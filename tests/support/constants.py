"""Values that many tests share."""

from importlib.util import find_spec
from pathlib import Path

import pytest

REPOSITORY_ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = REPOSITORY_ROOT / "tests" / "data"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
needs_lingua = pytest.mark.skipif(not find_spec("lingua"), reason="lingua has no build for Python 3.15")
