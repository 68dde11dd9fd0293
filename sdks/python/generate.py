"""Regenerates `fleetward._proto` from proto/. Run it as `sdks/python/check generate`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTO = HERE.parents[1] / "proto"
PACKAGE = HERE / "src/fleetward/_proto"
SERVICES = ["fleetward/v1/gateway.proto", "fleetward/v1/remediator.proto"]

# protoc ties its output to its own release, which would force that release on every agent. The
# code that is left needs only the builder that the oldest protobuf in pyproject.toml has.
VERSION_CHECK = re.compile(
    r"^from google.protobuf import runtime_version.*?\n|^_runtime_version\.Validate.*?^\)\n",
    re.MULTILINE | re.DOTALL,
)


def with_imports(files: list[str]) -> set[str]:
    found = set(files)
    for file in files:
        imports = re.findall(r'^import "(fleetward/.+)";', (PROTO / file).read_text(), re.MULTILINE)
        found |= with_imports(imports)
    return found


def made_private(code: str) -> str:
    code = code.replace("from fleetward.v1 import", "from fleetward._proto import")
    code = re.sub(r"'fleetward\.v1\.(\w+_pb2)'", r"'fleetward._proto.\1'", code)
    return VERSION_CHECK.sub("", code)


def generate() -> dict[str, str]:
    """The text of each generated file, by name."""
    with tempfile.TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={PROTO}"]
        outputs = [f"--python_out={out}", f"--pyi_out={out}"]
        subprocess.run([*protoc, *outputs, *sorted(with_imports(SERVICES))], check=True)
        return {file.name: made_private(file.read_text()) for file in Path(out).rglob("*_pb2.*")}


if __name__ == "__main__":
    files = generate()
    for stale in PACKAGE.glob("*_pb2.*"):
        stale.unlink()
    for name, text in files.items():
        (PACKAGE / name).write_text(text)
