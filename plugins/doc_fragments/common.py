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
      - A manifest or a list of manifests, given as data or as YAML or JSON text. It is read in the same way as O(src).
      - The module's other options override what the manifest says.
    type: raw
    aliases: [resource_definition]
  src:
    description:
      - A YAML or JSON file, in UTF-8, UTF-16 or UTF-32. It may be the output of C(kubectl get -o yaml).
      - If the task's host has no such file, it is taken from the role's C(files) folder or from beside the playbook. It
        may be vaulted. If its name ends in C(.j2), it is rendered first, and may also be in C(templates).
      - If a key is given twice, the last counts, as with kubectl, and the task warns.
      - The module uses every document of its own kind, and skips other kinds with a warning.
      - If a manifest has C(generateName), the name gets the same suffix every time, so that a second run finds the same
        object.
      - A file may have at most 3 MiB, 64 levels of nesting, 200,000 values and 100 objects. Each alias counts as all
        that it stands for, and one mapping may merge at most 1,000 others.
    type: path
  labels:
    description:
      - Labels for the object itself, not for its template. They are added to those in the manifest. V(null) removes
        one.
    type: dict
  annotations:
    description:
      - Annotations for the object itself, not for its template. They are added to those in the manifest. V(null)
        removes one.
    type: dict
  wait_timeout:
    description:
      - How many seconds O(wait) may take, up to a week. After that the task fails and says what was in the way.
    type: int
    default: 300
"""

    SELECTOR = r"""
options:
  selector:
    description:
      - A label selector as text (V(mode=duel,region in (eu,us\))), a list of such texts, a dictionary of labels, or
        a dictionary with C(matchLabels) and C(matchExpressions). An object must match every part of it.
      - An empty selector is refused, since it is usually an unset variable.
    type: raw
    aliases: [label_selectors]
"""

    NAMESPACES = r"""
options:
  namespace:
    description: The namespace to look in. Defaults to that of the kubeconfig's context, then to V(default).
    type: str
  all_namespaces:
    description: Look in every namespace, and ignore O(namespace).
    type: bool
    default: false
"""

    READ_ONLY = r"""
options: {}
attributes:
  diff_mode:
    description: Shows what changed, or would change.
    support: N/A
    details: This module changes nothing.
"""

    INFO = r"""
options:
  name:
    description: Return only the object with this name. If there is none, the list is empty.
    type: str
  query:
    description:
      - A JMESPath expression of up to 4,096 characters, applied to the list of objects.
      - The task returns its value as RV(result), and leaves the list out.
    type: str
requirements:
  - jmespath, for O(query)
"""

    LOOKUP = r"""
options:
  _terms:
    description:
      - Names. Their objects are returned in this order. A name that is not found is an error, which gives the nearest
        name.
      - Without names, all objects that meet the filters are returned, sorted by namespace and name.
    type: list
    elements: str
notes:
  - Use C(query) to get a list every time. C(lookup) gives the object itself if there is exactly one.
  - Ansible reads the cluster again each time that it renders the expression. Use M(ansible.builtin.set_fact) to keep
    one reading.
  - A lookup runs on the controller, and C(module_defaults) and C(environment) do not reach it. Give it the connection
    options itself, or export their variables.
  - Text from the cluster is never rendered as a template.
"""

    NODES = r"""
options:
  namespace:
    description:
      - The module ignores this option, because a node serves all namespaces. It exists so that C(module_defaults) can
        set a namespace for the whole group of modules.
    type: str
"""

    INTERNAL = r"""
options: {}
notes:
  - Not for use outside this collection. It may change or go in any release.
"""
