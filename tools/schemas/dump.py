"""Asks a real kube-apiserver what it serves."""

import contextlib
import json
import secrets
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from release import Kind, Release, Schema, State

Get = Callable[[str], Any]

EVERYTHING_ON = ["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"]
START_SECONDS = 180


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(command: list[str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def control_plane(apiserver: Path, flags: list[str]) -> Iterator[Get]:
    """Runs etcd and kube-apiserver on loopback, and yields a function that reads a path."""
    with tempfile.TemporaryDirectory() as name:
        folder, token = Path(name), secrets.token_hex()
        api, client, peer = free_ports(3)
        store, peers, key = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", folder / "sa.key"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        etcd = [
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={store}",
            f"--advertise-client-urls={store}",
            f"--listen-peer-urls={peers}",
        ]
        server = [
            str(apiserver),
            f"--etcd-servers={store}",
            f"--cert-dir={folder}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={api}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.77.0.0/16",
            f"--token-auth-file={folder}/tokens.csv",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer=https://127.0.0.1:{api}",
            *flags,
        ]

        def get(path: str) -> Any:
            trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=folder / "apiserver.crt"))
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
            request = urllib.request.Request(f"https://127.0.0.1:{api}{path}")
            request.add_header("Authorization", f"Bearer {token}")
            with opener.open(request, timeout=60) as reply:
                return reply.read() if path == "/readyz" else json.load(reply)

        with running(etcd, folder / "etcd.log"), running(server, folder / "server.log") as process:
            deadline = time.monotonic() + START_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                try:
                    get("/readyz")
                    break
                except OSError:
                    time.sleep(0.5)
            else:
                raise SystemExit(f"{apiserver} did not start:\n{(folder / 'server.log').read_text()[-2000:]}")
            yield get


def group_versions(get: Get) -> dict[str, str]:
    """Each API version, with its path."""
    named = [version["groupVersion"] for group in get("/apis")["groups"] for version in group["versions"]]
    return {"v1": "/api/v1"} | {name: f"/apis/{name}" for name in named}


def discover(get: Get, state: State) -> Iterator[Kind]:
    for api_version, path in group_versions(get).items():
        resources = get(path)["resources"]
        names = {resource["name"] for resource in resources}
        for resource in (resource for resource in resources if "/" not in resource["name"]):
            yield Kind(
                api_version=api_version,
                kind=resource["kind"],
                state=state if "patch" in resource["verbs"] else "unstored",
                plural=resource["name"],
                namespaced=resource["namespaced"],
                status=f"{resource['name']}/status" in names,
            )


def dump(apiserver: Path) -> Release:
    """What a server serves by default, and which further kinds its flags can turn on."""
    with control_plane(apiserver, EVERYTHING_ON) as get:
        kinds = {kind.key: kind for kind in discover(get, "off")}
    definitions: dict[str, Schema] = {}
    with control_plane(apiserver, []) as get:
        minor = int(get("/version")["minor"].rstrip("+"))
        kinds |= {kind.key: kind for kind in discover(get, "served")}
        for path in group_versions(get).values():
            definitions |= get(f"/openapi/v3{path}")["components"]["schemas"]
    return Release(minor, list(kinds.values()), definitions)
