"""Private. Checks a manifest against the cluster that is to run it, writing nothing."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import reduce

from ..._kube.client import Client
from ..._kube.errors import ForbiddenError, ModuleError, NotFoundError, NotInstalledError, RejectedError
from ..._kube.polling import polls_for
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json, dig, name_of
from ..._rules.kube.patches import merged
from ..._rules.kube.resources import PODS, Resource
from ..._rules.kube.shapes import Object
from ..._rules.manifests.schema import conform, plain

_METADATA = {"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
_POD_TEMPLATE = {"$ref": "io.k8s.api.core.v1.PodTemplateSpec"}
# The templates inside each kind, outermost first. The last is the Pod's.
_TEMPLATES = {
    "Fleet": (("spec", "template"), ("spec", "template", "spec", "template")),
    "GameServer": (("spec", "template"),),
    "FleetAutoscaler": (),
    "GameServerAllocationPolicy": (),
}
_PUBLISHING_SECONDS = 5


class Validator:
    def __init__(self, client: Client, resource: Resource, warn: Callable[[str], None]) -> None:
        self._client = client
        self._resource = resource
        self._warn = warn
        self._templates = _TEMPLATES[resource.kind]
        self._schema: tuple[Json, Json] | None = None

    def conformed(self, manifest: Json) -> Json:
        """The manifest with its types mended. The cluster's own schema decides, so newer fields are accepted."""
        if self._schema is None:
            self._schema = self._read_schema()
        result: Json = conform(manifest, *self._schema) if self._schema[0] else plain(manifest)
        for path in ((), *self._templates):
            for key, check in (("labels", syntax.check_labels), ("annotations", syntax.check_annotations)):
                if isinstance(entries := dig(result, *path, "metadata", key), dict):
                    given = {name: value for name, value in entries.items() if value is not None}
                    check(given, ".".join((*path, "metadata", key)))
        return result

    def lacks(self, field: str) -> bool:
        """Whether the cluster's schema is known, and has no such field in `spec`."""
        fields = dig(self._read_schema()[0], "properties", "spec", "properties")
        return fields is not None and field not in fields

    def check_pod(self, obj: Object) -> None:
        """A CRD cannot judge a Pod template, so the API server is asked for a Pod that it does not store."""
        if not self._templates:
            return
        path = self._templates[-1]
        template = dig(obj, *path) or {}
        metadata = {key: dig(template, "metadata", key) for key in ("labels", "annotations")}
        metadata["generateName"] = "muster-check-"
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec")}
        try:
            self._client.create(PODS, obj["metadata"]["namespace"], pod, dry_run=True)
        except (RejectedError, ForbiddenError, NotFoundError) as error:
            if problem := _problem_with_template(error.body, ".".join(path)):
                raise ModuleError(problem) from None
            # Quotas, rights and policies speak of this caller and this moment, not of the template.
            self._warn(f"The Pod template of {name_of(obj)} may not be fully checked. A trial Pod got: {error}")

    def _read_schema(self) -> tuple[Json, Json]:
        try:
            definitions = self._definitions("api/v1") | self._definitions(f"apis/{self._resource.api_version}")
        except (ForbiddenError, NotInstalledError):
            definitions = {}
        schema = self._own_schema(definitions)
        if not schema:
            self._warn("The cluster shows no OpenAPI schema, so types are sent as they were written.")
            return {}, {}
        for path in ((), *self._templates[:-1]):
            schema = _grafted(schema, (*path, "metadata"), _METADATA)
        return (_grafted(schema, self._templates[-1], _POD_TEMPLATE) if self._templates else schema), definitions

    def _definitions(self, group: str) -> Json:
        # A new CRD is served a moment before its schema is published.
        for _ in polls_for(_PUBLISHING_SECONDS, pause=0.5, growth=1):
            try:
                found: Json = dig(self._client.request("GET", f"/openapi/v3/{group}"), "components", "schemas") or {}
            except NotInstalledError:
                found = {}
            if (found and group == "api/v1") or self._own_schema(found):
                break
        return found

    def _own_schema(self, definitions: Json) -> Json:
        group, version = self._resource.api_version.split("/")
        schema: Json = definitions.get(".".join((*reversed(group.split(".")), version, self._resource.kind)), {})
        return schema


def _grafted(schema: Json, path: tuple[str, ...], branch: Json) -> Json:
    return merged(schema, reduce(lambda inner, key: {"properties": {key: inner}}, reversed(path), branch))


def _problem_with_template(status: Json, prefix: str) -> str:
    causes = [cause for cause in dig(status, "details", "causes") or () if cause.get("field")]
    if status.get("reason") == "Invalid" and causes:
        return "; ".join(f"{prefix}.{cause['field']}: {cause.get('message')}" for cause in causes)
    _, undecodable, problem = status.get("message", "").partition("cannot be handled as a Pod: ")
    if not undecodable:
        return ""
    return f"{prefix}: " + re.sub(r'field "(?=spec\.|metadata\.)', f'field "{prefix}.', problem)
