# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
name: internal_settings_problems
short_description: Private to the control_plane role; checks its variables
description:
  - Not for use outside this collection. It may change or go in any release.
  - Finds the mistakes that the role's argument specs cannot express.
  - Port ranges are judged by the controller's own rule.
author: The Muster authors (!UNKNOWN)
options:
  _input:
    description: The role's variables, as the role collects them.
    type: dict
    required: true
"""

EXAMPLES = r"""
problems: "{{ __control_plane_settings | muster.agones.internal_settings_problems }}"
"""

RETURN = r"""
_value:
  description: One line for each mistake.
  type: list
  elements: str
"""

from collections.abc import Callable

from ..module_utils._rules.install.settings import RoleSettings, settings_problems


class FilterModule:
    def filters(self) -> dict[str, Callable[[RoleSettings], list[str]]]:
        return {"internal_settings_problems": settings_problems}
