# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
name: internal_layout
short_description: Private to the control_plane role; completes its nested variables
description:
  - Not for use outside this collection. It may change or go in any release.
  - Fills in the defaults of the variables for Pods, Services, accounts, monitoring and network policies.
author: The Muster authors (!UNKNOWN)
options:
  _input:
    description: The role's variables, as the role collects them.
    type: dict
    required: true
"""

EXAMPLES = r"""
layout: "{{ __control_plane_layout_variables | muster.agones.internal_layout }}"
"""

RETURN = r"""
_value:
  description: The settings that the role's templates read.
  type: dict
"""

from collections.abc import Callable

from ..module_utils._rules.install.layout.whole import Layout, LayoutVariables, read_layout


class FilterModule:
    def filters(self) -> dict[str, Callable[[LayoutVariables], Layout]]:
        return {"internal_layout": read_layout}
