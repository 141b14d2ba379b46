from tests.farms import site

__all__ = ["site"]
