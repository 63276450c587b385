"""Puts libdive in the wheel, with declarations that are made from its header.

An sdist gets the library's source.
"""

import json
import os
import re
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from cffi import FFI
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

#: Where an sdist has the Cargo workspace.
PACKED = "workspace"
HERE = Path(__file__).parent
CHECKOUT = HERE / PACKED if (HERE / PACKED).is_dir() else HERE.parent


def workspace_files() -> dict[str, str]:
    """Cargo holds to its lock file only if every member is there."""
    wanted = [".", *(f":!{name}" for name in ["bench", "docs", "examples", "fuzz", "python"])]
    names = subprocess.check_output(["git", "ls-files", "-z", *wanted], cwd=CHECKOUT, text=True)
    files = [name for name in names.split("\0") if not (CHECKOUT / name).is_symlink()]
    return {str(CHECKOUT / name): f"{PACKED}/{name}" for name in files if name}


def build_library() -> Path:
    """`CARGO` and `CARGOFLAGS` are as for the Makefile, and `DIVE_PROFILE` is its `PROFILE`."""
    profile = os.environ.get("DIVE_PROFILE", "release")
    command = [os.environ.get("CARGO", "cargo"), "build", "--package=libdive"]
    command += os.environ.get("CARGOFLAGS", "--locked").split()
    command += [f"--profile={profile}", "--message-format=json-render-diagnostics"]
    try:
        report = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    except FileNotFoundError:
        raise SystemExit("building libdive needs Rust's cargo on the PATH") from None
    messages = map(json.loads, report.splitlines())
    files = [Path(name) for message in messages for name in message.get("filenames", [])]
    return next(file for file in files if file.name in {"libdive.so", "libdive.dylib", "dive.dll"})


def declarations() -> str:
    """The header, less the preprocessor's lines, of which cffi reads only plain constants."""
    header = (CHECKOUT / "include/dive.h").read_text(encoding="utf-8")
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    return re.sub(r"^#(?!define \w+ \d+$).*", "", header, flags=re.MULTILINE)


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        if self.target_name == "sdist":
            build_data["force_include"] = workspace_files()
            return
        module = Path(self.scratch.name, "_declarations.py")
        ffi = FFI()
        ffi.cdef(declarations())
        ffi.set_source("dive._declarations", None)
        ffi.emit_python_code(str(module))
        build_data["force_include"] = {
            str(module): "dive/_declarations.py",
            str(build_library()): "dive/libdive.bin",
        }
        # It uses nothing of Python's own C interface, so one wheel serves every version.
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
