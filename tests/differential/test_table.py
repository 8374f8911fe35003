import re
from pathlib import Path

import pytest

from . import (  # noqa: F401
    cases_differences,
    cases_forwarding,
    cases_protocol,
    cases_sessions,
    cases_terminal,
    cases_transfer,
    cases_transport,
)
from .table import CASES

MANUAL = Path(__file__).parents[2] / "docs" / "differences.md"


@pytest.mark.parametrize("name", CASES)
def test_case(on_each, name):
    case = CASES[name]
    for _ in range(case.repeat):
        (sshd, sshd_effects), (sbx, sbx_effects), (lane, lane_effects) = on_each(case.action)
        assert sshd == case.sshd, "the case is wrong about sshd"
        assert sbx == case.sbx
        assert lane == (case.lane[1] if case.lane else sbx), "the fast lane differs"
        if case.difference:
            assert sbx != sshd
        else:
            assert sbx == sshd
            assert lane_effects == sbx_effects == sshd_effects


def test_manual_lists_exactly_the_pinned_differences():
    listed = re.findall(r"^\| (\w.*?) \|.*\. \|$", MANUAL.read_text(), re.MULTILINE)
    pinned = {case.difference for case in CASES.values() if case.difference}
    assert set(listed) == pinned | {case.lane[0] for case in CASES.values() if case.lane}
