"""Hatchling's build hook. It puts galaxy.yml into the wheel's collection, where Ansible reads the version."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilderConfig


class CollectionVersion(BuildHookInterface[WheelBuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # In an editable install, a folder with only this file would hide the working tree from Ansible.
        if version != "editable":
            build_data["force_include"]["galaxy.yml"] = "ansible_collections/muster/agones/galaxy.yml"
