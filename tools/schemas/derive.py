"""Derives a release from the source of the k8s-openapi crate, where no API server of it can be had.

The crate is generated from upstream's published OpenAPI documents. It has every field and type, but no enums,
defaults, list types or patch keys. Those are carried over from the newest dump, for each field whose type is unchanged.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from release import GVK, REF_PREFIX, Kind, Release, Schema, State

STRING = r'"(?:[^"\\]|\\.)*"'
SUBSCHEMA = r"__gen\.subschema_for::<crate::([\w:]+)>\(\)"
DESCRIBED = (
    rf'\(\{{\s*let mut schema_obj = {SUBSCHEMA};\s*.*?"description"\.into\(\), ({STRING})\.into\(\)\);[^}}]*\}}\)'
)
STABLE = re.compile(r"(.*/)?v\d+")


@dataclass
class Source:
    """One release's module of the crate."""

    definitions: dict[str, Schema]
    kinds: list[Kind]


def module_of(rust_path: str) -> str:
    """A key that a type's Rust path and its file's path share."""
    return re.sub(r"::|/|_", "", rust_path).lower()


def read_schema(text: str, names: dict[str, str]) -> Schema:
    """Reads the argument of the `json_schema!` macro, which is JSON apart from references and trailing commas."""

    def reference(rust_path: str) -> str:
        return f'"$ref": "{REF_PREFIX}{names[module_of(rust_path)]}"'

    body = text.split("crate::schemars::json_schema!(", 1)[1].rsplit(")", 1)[0]
    body = re.sub(DESCRIBED, lambda found: f'{{{reference(found[1])}, "description": {found[2]}}}', body)
    body = re.sub(rf"\(?{SUBSCHEMA}\)?", lambda found: f"{{{reference(found[1])}}}", body)
    body = re.sub(r",(\n\s*[}\]])", r"\1", body)
    body = re.sub(r"\\(u\{[0-9a-f]+\}|.)", lambda found: found[0] if found[1] in '"\\nt' else " ", body)
    schema: Schema = json.loads(body)
    return schema


def read_kind(text: str, schema: Schema) -> Kind | None:
    constants = dict(re.findall(r"const (\w+): &'static str = \"(.*)\";", text))
    if "URL_PATH_SEGMENT" not in constants or "SubResourceScope" in text or not constants["URL_PATH_SEGMENT"]:
        return None
    api_version = constants["API_VERSION"]
    # Since 1.24, no new alpha or beta version is on by default.
    state: State = "served" if STABLE.fullmatch(api_version) else "off"
    schema[GVK] = [{"group": constants["GROUP"], "kind": constants["KIND"], "version": constants["VERSION"]}]
    return Kind(
        api_version=api_version,
        kind=constants["KIND"],
        state=state if "ListableResource" in text else "unstored",
        plural=constants["URL_PATH_SEGMENT"],
        namespaced="NamespaceResourceScope" in text,
        status="status" in schema.get("properties", {}),
    )


def read_source(module: Path) -> Source:
    texts = {
        module_of(str(path.relative_to(module).with_suffix(""))): path.read_text() for path in module.rglob("*.rs")
    }
    found = {key: re.search(r'fn schema_name.*\n\s*"(.*)"', text) for key, text in texts.items()}
    names = {key: name[1] for key, name in found.items() if name}
    source = Source({}, [])
    for key, name in sorted(names.items()):
        schema = source.definitions[name] = read_schema(texts[key], names)
        if kind := read_kind(texts[key], schema):
            source.kinds.append(kind)
    return source


def without_description(schema: Schema) -> Schema:
    return {key: value for key, value in schema.items() if key != "description"}


def names_in(field: Schema) -> set[str]:
    """The capitalised and the quoted words of a description."""
    return set(re.findall(r"(?:\b(?=[A-Z])|(?<=[\"'`]))\w+", field.get("description", "")))


def carry_field(field: Schema, before: Schema | None, dumped: Schema | None) -> Schema:
    if before is None or dumped is None or without_description(field) != without_description(before):
        return field
    # A new choice is announced in its field's description, so a field whose description gains a name loses its enum.
    if names_in(field) <= names_in(before):
        return dumped
    carried = {key: value for key, value in dumped.items() if key != "enum"}
    if "items" in carried:
        carried["items"] = {key: value for key, value in carried["items"].items() if key != "enum"}
    return carried


def carry(schema: Schema, before: Schema, dumped: Schema) -> Schema:
    if "properties" not in schema:
        return dumped
    fields = {
        name: carry_field(field, before.get("properties", {}).get(name), dumped.get("properties", {}).get(name))
        for name, field in schema["properties"].items()
    }
    # Upstream marks more fields required with each release, without the server refusing anything new.
    required = [name for name in dumped.get("required", []) if name in schema.get("required", [])]
    carried = {key: value for key, value in dumped.items() if key != "required"} | {"properties": fields}
    return carried | ({"required": required} if required else {})


def derive(crate: Path, dump: Release) -> list[Release]:
    """Every release of the crate that is newer than `dump`."""
    modules = {int(path.name.removeprefix("v1_")): path for path in (crate / "src").glob("v1_*")}
    base = read_source(modules[dump.minor])
    known = {kind.key: kind for kind in dump.kinds}
    releases = []
    for minor in sorted(minor for minor in modules if minor > dump.minor):
        source = read_source(modules[minor])
        definitions = {
            name: carry(schema, base.definitions[name], dump.definitions[name])
            if name in dump.definitions and name in base.definitions
            else schema
            for name, schema in source.definitions.items()
        }
        releases.append(Release(minor, [known.get(kind.key, kind) for kind in source.kinds], definitions))
    return releases
