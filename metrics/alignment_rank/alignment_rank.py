# pyright: reportMissingImports=false
# `evaluate` runs a copy of this file. If the package is missing, it says to install what follows "From".
from whosevalues.metrics import _module, _module_figures  # From: .  # in the whosevalues checkout


class AlignmentRank(_module.Module):
    """Ranks a country's groups by how near their survey answers lie to a model's."""

    figures = _module_figures.alignment_rank
