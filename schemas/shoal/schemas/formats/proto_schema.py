"""Protobuf schemas as descriptors: from `.proto` text, a descriptor set, or the registry's form."""

import base64
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from shoal.schemas.formats.decoder import Refused
from shoal.schemas.formats.registry import SchemaText

Files = dict[str, FileDescriptorProto]  # by the name that they are imported as
_MAIN = "shoal-registered.proto"
# Schemas import these without the registry holding them; the Python packages do.
_BUILT_IN = {
    "google/protobuf/": "google.protobuf.",
    "google/type/": "google.type.",
    "confluent/": "confluent_kafka.schema_registry.confluent.",
}


def from_registry(schema: SchemaText) -> Any:
    texts = schema.references | {_MAIN: schema.text}
    try:
        files = {
            name: FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
            for name, text in texts.items()
        }
    except ValueError, DecodeError:  # it is text, as all but some Python clients register it
        with TemporaryDirectory() as folder:
            for name, text in texts.items():
                path = Path(folder, name).resolve()
                if not path.is_relative_to(Path(folder).resolve()) or name.endswith("/"):
                    raise Refused("it imports a file by a name that is not allowed") from None
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, "utf-8")
            files = _compile(Path(folder, _MAIN))
    return _link(files, _MAIN)


def from_file(path: Path) -> Any:
    if path.suffix == ".proto":
        return _link(_compile(path), path.name)
    try:
        files = FileDescriptorSet.FromString(path.read_bytes()).file
        return _link({file.name: file for file in files}, files[-1].name)
    except DecodeError, IndexError:
        raise Refused("it is neither a .proto file nor a descriptor set") from None


def _compile(path: Path) -> Files:
    """Runs protoc. Imports are looked for from the file's own folder."""
    built_in = FileDescriptorSet()
    for module in ("confluent/meta", "confluent/type/decimal", "google/type/date"):
        _add_with_imports(_built_in(f"{module}.proto"), built_in)
    with TemporaryDirectory() as folder:
        given, result = Path(folder, "given"), Path(folder, "result")
        given.write_bytes(built_in.SerializeToString())
        packages = Path(str(import_module("google.type.date_pb2").__file__)).parents[2]
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "-I.", f"-I{packages}"]
        command += [f"--descriptor_set_in={given}", "--include_imports", f"-o{result}"]
        done = subprocess.run(
            [*command, f"./{path.name}"], cwd=path.parent, capture_output=True, text=True
        )
        if done.returncode:
            raise Refused(f"it does not compile: {done.stderr.strip()[:300]}")
        return {file.name: file for file in FileDescriptorSet.FromString(result.read_bytes()).file}


def _add_with_imports(file: FileDescriptorProto, files: FileDescriptorSet) -> None:
    for name in file.dependency:
        _add_with_imports(_built_in(name), files)
    if file not in files.file:
        files.file.append(file)


def _built_in(name: str) -> FileDescriptorProto:
    for folder, package in _BUILT_IN.items():
        if name.startswith(folder):
            module = name.removeprefix(folder).removesuffix(".proto").replace("/", ".")
            try:
                descriptor = import_module(f"{package}{module}_pb2").DESCRIPTOR
            except ImportError:
                break
            file = FileDescriptorProto.FromString(descriptor.serialized_pb)
            file.name = name
            return file
    raise Refused(f"it imports {name}, which is not at hand")


def _link(files: Files, main: str) -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    added: set[str] = set()

    def add(name: str) -> None:
        if name not in added:
            added.add(name)
            file = files[name] if name in files else _built_in(name)
            file.name = name
            for imported in file.dependency:
                add(imported)
            pool.Add(file)

    try:
        add(main)
        return pool.FindFileByName(main)
    except (TypeError, KeyError) as error:
        raise Refused(f"it is not a valid Protobuf schema ({str(error)[:200]})") from None
