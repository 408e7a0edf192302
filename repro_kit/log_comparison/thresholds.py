"""Every number that decides whether two printed curves diverge, or one alone shows a symptom, with its reason.

A log has no measured noise, so the bar is high: a gap must be both lasting and gross. The numbers are judgement,
and were not fitted to real pairs of runs. docs/logs.md gives the rule to users.
"""

# A gap lasts if it holds over the tail of the curves.

TAIL_PARTS = 3
"""The tail is the last third. Healthy runs may differ widely while the loss is still falling fast."""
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

# One log alone. A symptom must be gross and last to the log's end, since nothing shows what is usual for the model.

JUMP_RATIO = 2
"""A loss or a perplexity has jumped when it is this many times what it was."""
JUMP_IN_SCORE = 0.25
"""Of a score's full scale. It and JUMP_RATIO are each 1 on the scale of the gains below."""
TIMES_JITTER_FOR_JUMP = 4
"""The loss of small batches often doubles by chance."""
MOST_FOR_JITTER = 2000
"""A median needs no more values than this."""
FEWEST_BEFORE_JUMP = 3
"""Fewer may be a lucky start."""
JUMP_BY_LAST_VALUES = {3: 1, 2: 3, 1: 6}
"""One or two last values may be bad batches, so they must be off by more jumps: 8 times the loss, or 64 times."""
SMALL_LOSS = 0.1
JUMP_RATIO_IF_SMALL = 10
"""A loss that small wanders widely once the data is learnt."""
AT_THE_START = 0.3
"""A curve within this of its first value, which is about 20% of a loss, may have been started again."""
RECOVERED_SHARE = 0.1
"""Of what is still lost. A curve that wins this back in the last quarter since its jump is on its way back."""
PLAIN_GAIN = 0.07
"""A curve that improves by this has learnt: 5% of a loss, or nearly two points of a score."""
NO_GAIN = 0.003
"""A curve with no jitter is flat within this, which is 0.2% of a loss."""
FEWEST_FOR_FLAT = 10
"""Fewer values show little of the jitter."""
FEWEST_FLAT_EPOCHS = 2
"""Healthy ImageNet runs show no progress for a whole epoch."""
POOR_LOSS = 0.6
"""A classifier that guesses has a loss of at least ln 2. A flat loss under that may be a trained model's."""
POOR_SCORE = 0.7
"""Of its full scale. Always naming the commonest class seldom scores more."""
DIGITS_BEFORE_FREEZE = 50
"""A loss that converges slows down digit by digit. One that was moving by this many last digits has been stopped."""
PLATEAU_SHARE = 0.03
"""Of all that a curve gains. It has levelled off once no more than this is left."""
