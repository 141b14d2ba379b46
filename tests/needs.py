"""What a test does when this machine lacks something."""

import os

import pytest


def missing(what, remedy):
    """Skip, and say how to get it. CI installs everything, so there it is a failure."""
    message = f"{what} is missing: {remedy}"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
