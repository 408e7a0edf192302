"""Every number that decides whether two printed curves diverge, with its reason.

A log has no measured noise, so the bar is high: a gap must be both lasting and gross. The numbers are judgement,
and were not fitted to real pairs of runs. docs/logs.md gives the rule to users.
"""

# A gap lasts if it holds over the tail of the curves.

TAIL_PARTS = 3
"""The tail is the last third. Good runs may differ widely while the loss is still falling fast."""
FEWEST_IN_TAIL = 2
"""One value may be one bad batch."""
LATE_TAIL = 3
"""A run that breaks late is sound over most of its last third, so this many last values are tried too."""
SAME_SIGN_SHARE = 0.9
"""Of the tail. Curves that differ by chance keep crossing, but a single spike should not hide a gap."""
TIMES_JITTER = 3
"""A gap that is near one curve's own wobble from print to print shows nothing."""
TIMES_JITTER_IF_LATE = 10
"""A few values in a row are easily apart by chance, so each of them must be this far."""
FEWEST_FOR_JITTER = 6
"""Jitter is a median, and is taken over at least this many last values where the tail is shorter."""

# A gap is gross if another seed would hardly give it.

GROSS_SCORE = 0.1
"""Of a score's full scale, so ten points of accuracy. A ratio would mislead for scores near zero."""
GROSS_SHARE = 0.3
"""Of the larger loss or perplexity, since these have no fixed scale."""
GROSS_SHARE_IF_FEW = 0.6
"""Twice that, for curves that are too short to show their own noise."""
FEW_VALUES = 5
"""A curve of fewer values is that short. Its jitter would rest on two differences at most."""
SHARE_OF_FALL = 0.05
"""Of the better run's fall. Near zero, a large ratio is a small thing beside what both runs have learnt."""

# A smaller gap is gross too if one run has stalled, since a loss with a high floor hardly moves.

STALLED_PROGRESS = 0.5
"""A run has stalled if it has fallen less than this share of the other's fall."""
LEARNT_SHARE = 0.15
"""Of the starting loss. Unless the other run has fallen this far, neither has learnt, and their falls are noise."""
GROSS_SHARE_IF_STALLED = 0.05
"""Of the larger loss, which is as little as is still plain to see."""

# These say where a gap opens, and when not to look for one.

OPEN_SHARE = 0.02
"""Of the smaller value. A smooth curve has no jitter, and its gap would open with the first rounding error."""
PERCENT_RATIO = (30, 300)
"""Scores that stay this far apart, on either side of 100 times, are a fraction and a percentage."""
