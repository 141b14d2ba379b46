"""Write a Triton model repository from plain data."""

from trtfarm.local.triton.archive import Archive
from trtfarm.local.triton.entries import Exported, ExportError, Model, Plan
from trtfarm.local.triton.repository import Follower, write_repository

__all__ = ["Archive", "ExportError", "Exported", "Follower", "Model", "Plan", "write_repository"]
