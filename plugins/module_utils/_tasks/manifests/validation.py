"""Private. Checks a manifest against the cluster that is to run it, writing nothing."""

from __future__ import annotations

from collections.abc import Callable

from ..._kube.client import Client
from ..._kube.polling import polls_for
from ..._rules import names
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ApiError, ForbiddenError, NotFoundError, NotInstalledError, RejectedError
from ..._rules.kube.objects import Json, dig, name_of
from ..._rules.kube.resources import PODS, SERVICE_ACCOUNTS, Resource
from ..._rules.kube.shapes import Object, Pod, Unstructured
from ..._rules.manifests import templates
from ..._rules.manifests.game_pod import game_pod, installed_sidecar, is_certain, is_for_development
from ..._rules.manifests.schema import conform, plain
from ..._rules.servers.pods.sidecar_settings import Sidecar

_PUBLISHING_SECONDS = 5


class Validator:
    def __init__(self, client: Client, resource: Resource[Object], warn: Callable[[str], None]) -> None:
        self._client = client
        self._resource = resource
        self._warn = warn
        self._schema: tuple[Json, Json] | None = None

    def conformed(self, manifest: Unstructured) -> Unstructured:
        """Corrects the manifest's types. The cluster's own schema decides, so newer fields are accepted."""
        if self._schema is None:
            self._schema = self._read_schema()
        result: Unstructured = conform(manifest, *self._schema) if self._schema[0] else plain(manifest)
        templates.check_metadata(result, self._resource.kind)
        return result

    def lacks(self, field: str) -> bool:
        """Whether the cluster's schema is known, and has no such field in `spec`."""
        fields = dig(self._read_schema()[0], "properties", "spec", "properties")
        return fields is not None and field not in fields

    def check_pod(self, obj: Object) -> None:
        """A CRD cannot judge a Pod template, so the API server is asked for a Pod that it does not store."""
        templates.check_limits(obj, self._resource.kind)
        if (pod := templates.trial_pod(obj, self._resource.kind)) is None:
            return
        kind, namespace = self._resource.kind, obj["metadata"]["namespace"]
        # The template alone goes first, because the paths in its refusal are those of the manifest.
        refusal = self._refusal_of(pod, namespace)
        if refusal and (problem := templates.problem_with_template(refusal.body, kind)):
            raise MusterError(problem)
        if not is_for_development(obj) and (sidecar := self._installed_sidecar(namespace)):
            refusal = self._refusal_of(game_pod(obj, kind, sidecar), namespace)
            if refusal and is_certain(refusal.body):
                raise MusterError(
                    f"The namespace {namespace} would refuse the Pods of {name_of(obj)}: {refusal}. The container "
                    f"{names.SIDECAR_CONTAINER} takes its settings from the role's variables control_plane_sidecar_*."
                )
        if refusal:
            # A full quota, rights and policies depend on the caller and the moment.
            self._warn(f"The Pod template of {name_of(obj)} may not be fully checked. A trial Pod got: {refusal}")

    def _refusal_of(self, pod: Pod, namespace: str) -> ApiError | None:
        try:
            self._client.create(PODS, namespace, pod, dry_run=True)
        except (RejectedError, ForbiddenError, NotFoundError) as error:
            return error
        return None

    def _installed_sidecar(self, namespace: str) -> Sidecar | None:
        try:
            account = self._client.get(SERVICE_ACCOUNTS, namespace, names.SDK_SERVICE_ACCOUNT)
        except ForbiddenError:
            return None
        return installed_sidecar(account) if account else None

    def _read_schema(self) -> tuple[Json, Json]:
        try:
            definitions = self._definitions("api/v1") | self._definitions(f"apis/{self._resource.api_version}")
        except (ForbiddenError, NotInstalledError):
            definitions = {}
        schema = self._own_schema(definitions)
        if not schema:
            self._warn("The cluster shows no OpenAPI schema, so types are sent as they were written.")
            return {}, {}
        return templates.with_template_schemas(schema, self._resource.kind), definitions

    def _definitions(self, group: str) -> Json:
        # A new CRD is served a moment before its schema is published.
        for _poll in polls_for(_PUBLISHING_SECONDS, pause=0.5, growth=1):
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
