"""Private. PyYAML's safe loader, changed so that an anchor may be defined again, as YAML and kubectl allow."""

from __future__ import annotations

from typing import Any

VAULT_HEADER = b"$ANSIBLE_VAULT;"


def loader_for(text: str | bytes) -> Any:
    """Call `check_yaml` first. The loader's class is its own, so constructors may be added to it."""
    import yaml
    from yaml.composer import Composer
    from yaml.constructor import SafeConstructor
    from yaml.resolver import Resolver

    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)

    class Loader(Composer, SafeConstructor, Resolver):
        check_event, peek_event, get_event = parser.check_event, parser.peek_event, parser.get_event

        def __init__(self) -> None:
            for base in (Composer, SafeConstructor, Resolver):
                base.__init__(self)

        def compose_node(self, parent: Any, index: Any) -> Any:
            if not isinstance(event := parser.peek_event(), yaml.AliasEvent):
                self.anchors.pop(event.anchor, None)
            return super().compose_node(parent, index)

    return Loader()
