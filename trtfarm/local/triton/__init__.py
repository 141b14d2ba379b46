"""Write a Triton model repository from plain data."""

from trtfarm.local.triton.entries import Exported, ExportError, Model, Plan
from trtfarm.local.triton.repository import write_repository

__all__ = ["ExportError", "Exported", "Model", "Plan", "write_repository"]
