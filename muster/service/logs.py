"""Logs as one JSON object a line, on standard error."""

import logging
from enum import StrEnum

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"

    @property
    def number(self) -> int:
        return logging.getLevelNamesMapping()[self.name]


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": timestamp(record.created, precise=True),
            "severity": record.levelname.lower(),
            "source": record.name,
            "message": record.getMessage().encode(errors="backslashreplace").decode(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return printable(orjson.dumps(entry | getattr(record, "fields", {})).decode())


def start_logging(level: int = logging.INFO) -> None:
    """A record can add keys with `extra={"fields": {...}}`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    # At the debug level it prints the headers of every gRPC call, which may hold a caller's credentials.
    logging.getLogger("hpack").setLevel(max(level, logging.INFO))
