"""What a real comparison concluded, of which a `Result` keeps only a part."""

from unittest.mock import patch

import repro_kit
from repro_kit.experiment.run import Experiment


def run_and_conclusion(*arguments, **settings):
    """`repro_kit.run`, and the policy's conclusion. That is None where nothing was judged."""
    conclude, conclusion = Experiment.conclude, None

    def noting(experiment):
        nonlocal conclusion
        conclusion = conclude(experiment)
        return conclusion

    with patch.object(Experiment, "conclude", noting):
        result = repro_kit.run(*arguments, **settings)
    return result, conclusion


def deciding(result):
    """The kind of difference that gave the verdict."""
    return type(result.differences[0]) if result.differences else None
