import numpy as np
import pytest


@pytest.fixture
def saved(tmp_path):
    def save(stem="samples", **arrays):
        path = tmp_path / f"{stem}.npz"
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **arrays)
        return path

    return save
