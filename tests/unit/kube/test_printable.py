"""Text from a cluster reaches no terminal as it is."""

import json
import logging

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable_lines
from muster.service.logs import _JsonFormatter

HOSTILE = "é \x1b[2J\x9b\x7f\u202e\u2066\U000e0001\r"


def test_a_message_keeps_only_its_line_ends():
    assert printable_lines(f"{HOSTILE}\nnext").split("\n") == [
        r"é \u001b[2J\u009b\u007f\u202e\u2066\udb40\udc01\r",
        "next",
    ]


def test_a_log_line_is_printable_and_still_holds_the_same_json():
    line = _JsonFormatter().format(logging.makeLogRecord({"msg": HOSTILE, "name": "a", "levelname": "INFO"}))
    assert (line.isprintable(), json.loads(line)["message"]) == (True, HOSTILE)
