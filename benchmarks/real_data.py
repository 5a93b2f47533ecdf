"""The data and the reference implementation of Liu et al. (2026), from beside the checkout."""

import sys
from pathlib import Path

# The tests find them the same way.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from studies import ROOT, design, published_case, real_file, real_table, reference, values_for

__all__ = ["ROOT", "design", "published_case", "real_file", "real_table", "reference", "values_for"]
