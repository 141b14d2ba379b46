"""The process in which a slot builds, so that no model can take its worker down."""

from trtfarm.core.toolchains import ToolchainError
from trtfarm.workers.process.supervisor import BuildProcess

__all__ = ["BuildProcess", "ToolchainError"]
