"""The repairs offered for a Python dataset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from shapedoctor.core.findings import Finding, Fix
from shapedoctor.core.language import tr

Guard = Callable[..., Any]


def with_fixes(findings: Sequence[Finding]) -> list[Finding]:
    fix = Fix(
        tr("replace each bad sample with a good one"), code="dataset = shapedoctor.guard(dataset)"
    )
    return [replace(finding, fixes=(fix,)) for finding in findings]
