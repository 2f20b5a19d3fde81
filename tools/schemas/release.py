"""What one Kubernetes release serves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

Schema = dict[str, Any]

# On by default; in the server but off by default; or a request or view, such as TokenReview, that no apply can write.
State = Literal["served", "off", "unstored"]

REF_PREFIX = "#/components/schemas/"
GVK = "x-kubernetes-group-version-kind"


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    state: State
    plural: str
    namespaced: bool
    status: bool

    @property
    def key(self) -> tuple[str, str]:
        return self.api_version, self.kind


@dataclass
class Release:
    minor: int
    kinds: list[Kind]
    definitions: dict[str, Schema]

    def roots(self) -> dict[tuple[str, str], str]:
        """The name of each kind's definition."""
        return {
            (f"{gvk['group']}/{gvk['version']}".lstrip("/"), gvk["kind"]): name
            for name, schema in self.definitions.items()
            for gvk in schema.get(GVK, [])
        }


def nodes(schema: Schema) -> Iterator[Schema]:
    """A schema and all those written inside it."""
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("allOf", []), *schema.get("oneOf", [])]
    for child in [*inner, schema.get("items"), schema.get("additionalProperties")]:
        if isinstance(child, dict):
            yield from nodes(child)
