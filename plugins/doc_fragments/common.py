# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Documentation that several modules share."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
attributes:
  check_mode:
    description: Can predict what would change, without writing.
    support: full
  diff_mode:
    description: Shows what changed, or would change.
    support: full
  action_group:
    description: Takes C(module_defaults) for C(group/muster.agones.all).
    support: full
    membership: [muster.agones.all]
"""

    MANIFEST = r"""
options:
  namespace:
    description: The namespace. Defaults to the manifest's, then to the kubeconfig context's, then to V(default).
    type: str
  definition:
    description:
      - A manifest or a list of manifests, as data or as YAML or JSON text. It is read like O(src).
      - The other options override what it says.
    type: raw
    aliases: [resource_definition]
  src:
    description:
      - A YAML or JSON file on the host that runs the task, in UTF-8, UTF-16 or UTF-32. The output of
        C(kubectl get -o yaml) will do.
      - Each document of this module's kind is used; other kinds are skipped with a warning.
      - C(generateName) gets a fixed suffix, so that a second run finds the same object.
      - At most 3 MiB, 64 levels, 200,000 values and 100 objects.
    type: path
  labels:
    description: Labels of the object itself, added to the manifest's. V(null) removes one.
    type: dict
  annotations:
    description: Annotations of the object itself, added to the manifest's. V(null) removes one.
    type: dict
  wait_timeout:
    description: Seconds to wait, up to a week. After that the task fails and says what was in the way.
    type: int
    default: 300
"""

    SELECTOR = r"""
options:
  selector:
    description:
      - A label selector as text (V(mode=duel,region in (eu,us\))), a list of such texts, a dictionary of labels, or
        a dictionary with C(matchLabels) and C(matchExpressions). All of it must match.
      - An empty selector is refused, since it is usually an unset variable.
    type: raw
    aliases: [label_selectors]
"""

    INFO = r"""
options:
  name:
    description: Only the object of this name. If there is none, the list is empty.
    type: str
  namespace:
    description: The namespace. Defaults to that of the kubeconfig's context, then to V(default).
    type: str
  all_namespaces:
    description: Look in every namespace, whatever O(namespace) says.
    type: bool
    default: false
  query:
    description:
      - A JMESPath expression of up to 4,096 characters, applied to the list of objects.
      - Its value is returned as RV(result), in place of the list.
    type: str
attributes:
  diff_mode:
    description: Shows what changed, or would change.
    support: N/A
    details: This module changes nothing.
requirements:
  - jmespath, for O(query)
"""
