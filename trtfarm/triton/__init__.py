"""Write a Triton model repository from plain data."""

from trtfarm.triton.model import Exported, ExportError, Model, Plan
from trtfarm.triton.repository import write_repository

__all__ = ["ExportError", "Exported", "Model", "Plan", "write_repository"]
