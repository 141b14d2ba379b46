import pytest

from trtfarm.api.local import SelftestCase
from trtfarm.workers.selftest.admission import judge


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        ("passed skipped", "", "passed"),
        ("skipped skipped", "", None),
        ("passed host-error", "", None),
        ("mismatch passed", "passed host-error", None),
        ("mismatch failed", "passed skipped", "parser-preferred"),
        ("passed mismatch", "passed skipped", "failed"),
        ("mismatch passed", "passed failed", "failed"),
    ],
)
def test_the_parser_is_preferred_only_where_it_did_better_and_never_worse(ours, theirs, verdict):
    def cases(text):
        return [SelftestCase(name=str(index), status=status) for index, status in enumerate(text.split())]

    assert judge(cases(ours), cases(theirs)) == verdict
