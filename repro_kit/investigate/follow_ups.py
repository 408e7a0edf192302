"""What to do after a verdict."""

from repro_kit.experiment.result import Result
from repro_kit.investigate.comparison import FAILING
from repro_kit.investigate.interface import FollowUp
from repro_kit.investigate.registry import SEARCHES


def follow_ups(result: Result) -> dict[str, FollowUp]:
    """The searches that apply, by verb."""
    searches = [search for search in SEARCHES.values() if search.finds and result.verdict in FAILING]
    return {search.verb: found for search in searches if (found := search.module.follow_up(result))}
