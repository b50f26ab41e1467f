"""Every change worth naming, ranked by the gain that the model predicts."""

from perfmodel._analysis.results import Finding
from perfmodel._analysis.study import Study


def findings(study: Study) -> tuple[Finding, ...]:
    """The largest gain first."""
    return ()
