"""Changes only the images of a Fleet's template, and notices when a template loses other fields."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from ..errors import InvalidError
from ..kube.objects import Json, dig
from ..kube.shapes import Fleet, Unstructured
from .schema import did_you_mean

_POD = ("spec", "template", "spec", "template", "spec")


def with_images(fleet: Unstructured, images: object) -> Unstructured:
    """`images` is the game container's image, or images by container name."""
    fleet = copy.deepcopy(fleet)
    games = _by_name(dig(fleet, *_POD, "containers"))
    containers = _by_name(dig(fleet, *_POD, "initContainers")) | games
    if not isinstance(images, dict):
        named = dig(fleet, "spec", "template", "spec", "container")
        if not named and len(games) != 1:
            raise InvalidError("image", "the template does not say which container is the game; give images by name")
        images = {named or next(iter(games)): images}
    if not images:
        raise InvalidError("image", "is empty; give a value, or leave the option out")
    for name, image in images.items():
        if name not in containers:
            raise InvalidError("image", f"the template has no container {name!r}; {did_you_mean(name, containers)}")
        if not isinstance(image, str) or image.split() != [image] or image.endswith((":", "@")):
            raise InvalidError("image", f"must be an image such as example.com/arena:1, not {image!r}")
        containers[name]["image"] = image
    return fleet


def _by_name(items: object) -> dict[str, Json]:
    entries = items if isinstance(items, list) else []
    return {str(each.get("name")): each for each in entries if isinstance(each, dict)}


def removed_from_template(before: Fleet, after: Fleet) -> list[str]:
    """The fields of the servers and their containers that are gone as a whole, such as `ports` or `game.env`."""
    removed = list(_removed(before, after, "spec", "template", "spec"))
    removed += _removed(before, after, *_POD)
    for prefix, path in (("", ("spec", "template")), ("Pod ", _POD[:-1])):
        removed += [prefix + key for key in _removed(before, after, *path, "metadata")]
    for kind in ("containers", "initContainers"):
        earlier, later = (_by_name(dig(each, *_POD, kind)) for each in (before, after))
        for name, container in earlier.items():
            removed += [f"{name}.{key}" for key in _removed(container, later[name])] if name in later else [name]
    return removed


def _removed(before: object, after: object, *path: str) -> Iterator[str]:
    kept = dig(after, *path) or {}
    return (key for key, value in (dig(before, *path) or {}).items() if value and key not in kept)
