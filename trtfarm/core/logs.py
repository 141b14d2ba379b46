"""How long-running commands log: plain lines, or one JSON object a line."""

import json
import logging
from datetime import UTC, datetime

from trtfarm.core.errors import mask
from trtfarm.core.text import inert


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return inert(mask(super().format(record)), lines=True)


class _Json(logging.Formatter):
    """A record adds fields of its own with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": mask(record.getMessage().strip()),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = mask(self.formatException(record.exc_info))
        return json.dumps(entry)


def configure(log_format: str = "text", *, service: bool = True) -> None:
    """Log to standard error. A service says what it does and when; any other command only warns."""
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(levelname)-7s %(message)s" if service else "%(message)s"
    handler.setFormatter(_Json() if log_format == "json" else _Text(layout, "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("trtfarm").setLevel(logging.INFO if service else logging.WARNING)
