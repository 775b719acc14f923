"""Fleets that pull their images before a rollout, on simulated nodes that can be made to fail at it."""

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, NODES, PODS
from muster.sandbox.simulated.reports import MISSING_IMAGES_ANNOTATION, SLOW_IMAGES_ANNOTATION
from tests.support.fleets import servers_of

OLD, NEW = "example.com/arena:1", "example.com/arena:2"


def set_registry(api, nodes, *, missing=None, slow=None):
    annotations = {MISSING_IMAGES_ANNOTATION: missing, SLOW_IMAGES_ANNOTATION: slow}
    for name in nodes:
        api.patch(NODES, None, name, {"metadata": {"annotations": annotations}})


def release(api, namespace, image, *, deadline=None, **spec):
    """Changes the image, as kubectl would."""
    template = api.get(FLEETS, namespace, "arena")["spec"]["template"]
    template["spec"]["template"]["spec"]["containers"][0]["image"] = image
    annotations = {names.PRE_PULL_ANNOTATION: "true", names.PROGRESS_DEADLINE_ANNOTATION: deadline}
    patch = {"metadata": {"annotations": annotations}, "spec": {"template": template, **spec}}
    api.patch(FLEETS, namespace, "arena", patch)


def pulling_pods(api, namespace):
    return {pod["spec"]["nodeName"]: pod for pod in api.list(PODS, namespace, labels=names.PULL_FOR_LABEL)}


def image_of(server):
    return server["spec"]["template"]["spec"]["containers"][0]["image"]


def ready_images(api, namespace):
    return list(map(image_of, servers_of(api, namespace, "arena", "Ready")))
