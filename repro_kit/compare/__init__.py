"""The verdict, as a pure function of a recording and a baseline. Nothing here runs, reads or writes anything.

    align.py  ->  aspects/  ->  verdict.py  ->  wording/
    pairs the     each finds    ranks the       makes the
    two sides     differences   differences     sentences

`tolerance.py` has every number that they go by, and `noise.py` measures a baseline's noise from its reruns.
"""
