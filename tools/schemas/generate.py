#!/usr/bin/env python3
"""Writes the embedded schemas of built-in kinds, in src/schema/builtin/.

Give it one kube-apiserver for each release, oldest first. It needs etcd, openssl and cargo on PATH. Releases newer
than the last server are derived from the k8s-openapi crate that Cargo.lock names.
"""

import argparse
import copy
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from derive import derive
from dump import dump
from release import GVK, REF_PREFIX, Release, nodes

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "src/schema/builtin"
UNUSED_KEYWORDS = ("description", GVK, "x-kubernetes-unions")

# A line of a table: its key, and the rest. The range of releases that it holds for goes between them.
Row = tuple[str, str]


def kind_rows(release: Release) -> Iterator[Row]:
    roots = release.roots()
    for kind in release.kinds:
        details: list[str] = [kind.state]
        if kind.state == "served":
            scope = "namespaced" if kind.namespaced else "cluster"
            details += [kind.plural, scope, "status" if kind.status else "-", roots[kind.key]]
        yield f"{kind.api_version} {kind.kind}", "\t".join(details)


def definition_rows(release: Release) -> Iterator[Row]:
    """The definitions that served kinds reach, without the keywords that no check reads."""
    roots = release.roots()
    waiting = [roots[kind.key] for kind in release.kinds if kind.state == "served"]
    seen = set(waiting)
    while waiting:
        name = waiting.pop()
        schema = copy.deepcopy(release.definitions[name])
        for node in nodes(schema):
            for keyword in UNUSED_KEYWORDS:
                node.pop(keyword, None)
            if "$ref" in node:
                target = node["$ref"] = node["$ref"].removeprefix(REF_PREFIX)
                if target not in seen:
                    seen.add(target)
                    waiting.append(target)
        yield name, json.dumps(schema, separators=(",", ":"), sort_keys=True)


def table(rows_by_release: dict[int, set[Row]]) -> str:
    """One line for each run of releases in which a row is the same."""
    runs = []
    for first, rows in rows_by_release.items():
        for row in rows - rows_by_release.get(first - 1, set()):
            last = first
            while row in rows_by_release.get(last + 1, set()):
                last += 1
            runs.append((row[0], first, last, row[1]))
    return "".join(f"{key}\t{first}\t{last}\t{rest}\n" for key, first, last, rest in sorted(runs))


def crate_folder() -> Path:
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]
    packages = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)["packages"]
    return next(Path(package["manifest_path"]).parent for package in packages if package["name"] == "k8s-openapi")


def write(dumps: list[Release]) -> None:
    releases = dumps + derive(crate_folder(), dumps[-1])
    for name, rows in [("kinds.tsv", kind_rows), ("definitions.tsv", definition_rows)]:
        (DATA / name).write_text(table({release.minor: set(rows(release)) for release in releases}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("apiserver", type=Path, nargs="+", help="a kube-apiserver program")
    write([dump(apiserver) for apiserver in parser.parse_args().apiserver])


if __name__ == "__main__":
    main()
