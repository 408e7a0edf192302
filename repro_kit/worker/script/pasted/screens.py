"""A run has no screen, so what a script would show on one is drawn and dropped."""

from typing import Any, Callable, Dict

from ...protocol import NO_SCREEN, Adaptation
from ...wrapping import replace
from ..recorder import Recorder

_NO_KEY = -1
# By package: the functions that need a screen, each with what it returns in their place.
WINDOW_FUNCTIONS: Dict[str, Dict[str, Any]] = {
    "matplotlib": {"use": None},  # so the backend stays the one in MPLBACKEND
    "cv2": {
        **dict.fromkeys(("imshow", "namedWindow", "resizeWindow", "destroyWindow", "destroyAllWindows")),
        "waitKey": _NO_KEY,
    },
}


def hook_windows(package: Any, recorder: Recorder) -> None:
    def doing_nothing(result: Any) -> Callable[..., Any]:
        def nothing(*args: Any, **kwargs: Any) -> Any:
            recorder.say_once(Adaptation(NO_SCREEN))
            return result

        return nothing

    for name, result in WINDOW_FUNCTIONS[package.__name__].items():
        if hasattr(package, name):
            replace(package, name, doing_nothing(result))
