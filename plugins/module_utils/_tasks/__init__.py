"""Private. What each module does: read the cluster, ask a rule, and apply the answer."""

from .._startup import hasten_if_shipped

# Here it comes before a module's other imports.
hasten_if_shipped()
