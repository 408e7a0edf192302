"""On every stack's PYTHONPATH, so any module here would hide one of the user's."""
