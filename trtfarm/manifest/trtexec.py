"""From the trtexec lines of a shell script to a manifest, with a note for all that does not carry over."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from trtfarm.core.errors import InputError
from trtfarm.core.names import name_from_path
from trtfarm.manifest import shell
from trtfarm.manifest.sources import ModelSpec
from trtfarm.options import SHAPE_FLAGS, OptionError

MAX_SCRIPT_BYTES = 4 << 20

_SWITCHES: dict[str, dict[str, object]] = {
    "noTF32": {"tf32": False},
    "versionCompatible": {"version_compatible": True},
    "vc": {"version_compatible": True},
    "stronglyTyped": {},
    "explicitBatch": {},
    "skipInference": {},
    "buildOnly": {},
}
_VALUES = {
    "builderOptimizationLevel": "optimization_level",
    "hardwareCompatibilityLevel": "hardware_compatibility",
    "computeCapabilities": "gpu_arch",
    "workspace": "workspace",
}
_SHAPES = {"minShapes": "min_shapes", "optShapes": "opt_shapes", "maxShapes": "max_shapes"}
_PLUGINS = ("plugins", "staticPlugins", "dynamicPlugins")
_TAKES_VALUE = {"onnx", "saveEngine", "memPoolSize", "profile", "shapes", *_VALUES, *_SHAPES, *_PLUGINS}
_RUN_ONLY = re.compile(
    "verbose|device|iterations|warmUp|duration|sleepTime|idleTime|avgRuns|percentile|(inf)?[sS]treams|threads"
    "|use(CudaGraph|SpinWait|ManagedMemory|Profile)|no(DataTransfers|CudaGraph)|exposeDMA|separateProfileRun|loadInputs"
    "|dump[A-Z].*|export[A-Z].*|monitorMemory|timeDeserialize|timeRefit|persistentCacheRatio|allocationStrategy"
)
_HARMLESS = {
    "timingCacheFile": "the farm keeps a timing cache for each target",
    "noBuilderCache": "it changes only how long a build takes",
    "profilingVerbosity": "it changes only the names that a profiler shows",
}
_QUANTIZE = "put Q/DQ nodes in the model, which then needs no flag; if it has them already, nothing is lost"
_REMEDIES = {
    **dict.fromkeys(("int8", "fp8", "int4"), _QUANTIZE),
    "calib": "TensorRT 11 has no calibrators: put Q/DQ nodes in the model",
    "best": "choose a precision, and put Q/DQ nodes in the model for int8",
    **dict.fromkeys(("layerPrecisions", "layerOutputTypes", "precisionConstraints"), "list fp32 nodes in keep_fp32"),
    **dict.fromkeys(("inputIOFormats", "outputIOFormats"), "an engine's inputs and outputs are typed as the model's"),
}


@dataclass(frozen=True)
class Note:
    line: int
    subject: str
    reason: str
    changes_engine: bool = True

    def __str__(self) -> str:
        subject = self.subject if self.subject.isprintable() else repr(self.subject)
        verdict = "NOT CARRIED OVER" if self.changes_engine else "note"
        return f"line {self.line}: {verdict}: {subject[:200]}: {self.reason}"


@dataclass
class Translation:
    models: list[dict[str, Any]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def translate(script: Path, manifest_folder: Path | None = None) -> Translation:
    """The script's paths are taken from its own folder, and stay as written unless the manifest lies elsewhere."""
    result = Translation()
    names: dict[str, dict[str, Any]] = {}
    for command in _read(script):
        arguments = _arguments(command, result.notes)
        model = None if arguments is None else _Line(command, result.notes).translate(arguments)
        if model is None:
            continue
        if manifest_folder and not model["path"].startswith(("/", "~")):
            model["path"] = os.path.relpath(script.parent / model["path"], manifest_folder)
        wanted, number = model["name"], 1
        while names.setdefault(model["name"], model) != model:
            number += 1
            model["name"] = f"{wanted}-{number}"
        if number > 1:
            reason = f"an earlier line has this name, so this one is {model['name']!r}"
            result.notes.append(Note(command.line, wanted, reason, changes_engine=False))
    result.models = list(names.values())
    if not result.models and not result.notes:
        raise InputError(f"{script} holds no trtexec line with --onnx")
    return result


def _read(script: Path) -> list[shell.Command]:
    try:
        with script.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_SCRIPT_BYTES + 1)
        if len(text) > MAX_SCRIPT_BYTES:
            raise InputError(f"{script} is larger than {MAX_SCRIPT_BYTES >> 20} MiB")
        # A blank after a line's backslash is invisible, and never meant.
        return list(shell.commands(re.sub(r"\\[ \t]+\n", "\\\\\n", text)))
    except OSError as error:
        raise InputError(f"cannot read {script}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{script} is not UTF-8 text: save it as UTF-8") from error
    except shell.ShellError as error:
        raise InputError(f"{script}:{error.line}: {error}") from error


def _arguments(command: shell.Command, notes: list[Note]) -> list[shell.Word] | None:
    """What follows trtexec, which may stand behind `sudo`, `docker run` or the like."""
    words = command.words
    if words[0].text in ("echo", "printf", "which", "type", "command", "test", "[", "[[", "ls", "chmod", "ln", "cp"):
        return None
    if words[0].text.startswith("--"):
        notes.append(Note(command.line, words[0].text, "it starts a line: the line above lacks its backslash"))
        return None
    builds = any(word.text.partition("=")[0] == "--onnx" for word in words)
    for index, word in reversed(list(enumerate(words))):
        if re.fullmatch(r"(?!-)(.*/)?(trtexec|tensorrt_rtx)(\.exe)?", word.text):
            return words[index + 1 :] or None
    for index, word in enumerate(words if builds else words[:1]):
        if word.unknown and not word.text.startswith("-") and "trtexec" in word.text.lower():
            return words[index + 1 :] or None
    if words[0].unknown and builds:
        return words[1:]
    if builds and any(word.text.startswith("--saveEngine") for word in words):
        notes.append(Note(command.line, words[0].text, "it takes trtexec's flags, and may add some of its own"))
        return words[1:]
    if any(re.search(r"trtexec\s+[-$\\]", word.text) for word in words):
        notes.append(
            Note(command.line, "trtexec", "it is inside a string or a substitution: give it a line of its own")
        )
    return None


class _Line:
    """One run of trtexec."""

    def __init__(self, command: shell.Command, notes: list[Note]) -> None:
        self._command = command
        self._notes = notes
        self._options: dict[str, Any] = {}
        self._profiles: dict[str, dict[str, str]] = {}
        self._profile = "0"
        self._named: dict[str, str] = {}

    def translate(self, arguments: list[shell.Word]) -> dict[str, Any] | None:
        flags = {word.text.partition("=")[0] for word in arguments}
        if "--onnx" not in flags and flags & {"--loadEngine", "--help", "-h"}:
            self._note("trtexec", "this line builds nothing", changes_engine=False)
            return None
        remaining = list(arguments)
        while remaining:
            word = remaining.pop(0)
            if word.text.removeprefix("--") in _TAKES_VALUE and remaining and not remaining[0].text.startswith("--"):
                value = remaining.pop(0)
                word = shell.Word(f"{word.text}={value.text}", value.unknown)
            self._flag(word)
        path, folder = self._named.get("onnx"), self._command.folder
        if path and folder.unknown and not path.startswith(("/", "~")):
            self._note(", ".join(folder.unknown), "it decides where --onnx lies, so this line is left out")
            return None
        if not path:
            self._note("trtexec", "its --onnx file is not known, so this line is left out")
            return None
        if self._command.conditional:
            self._note("trtexec", "it runs on a condition or in a block, and is always listed", changes_engine=False)
        path = path if path.startswith("~") else posixpath.normpath(posixpath.join(folder.text, path))
        return {"path": path, "name": self._name(path), **self._checked_options()}

    def _flag(self, word: shell.Word) -> None:
        flag, _, value = word.text.removeprefix("--").partition("=")
        if _RUN_ONLY.fullmatch(flag) or flag in _HARMLESS:
            self._note(f"--{flag}", _HARMLESS.get(flag, "it has no effect on the engine"), changes_engine=False)
        elif word.unknown:
            reason = f"only running the script gives its value, in {word.text[:200]!r}"
            self._note(", ".join(word.unknown), reason, changes_engine=flag != "saveEngine")
        elif flag in ("onnx", "saveEngine", "shapes"):
            self._named[flag] = value
        elif flag in ("fp16", "bf16") and not value:
            if self._options.setdefault("precision", flag) != flag:
                self._note(word.text, "a model has one precision: choose fp16 or bf16")
        elif flag in _SWITCHES and not value:
            self._options.update(_SWITCHES[flag])
        elif flag in _VALUES:
            self._options[_VALUES[flag]] = value
        elif flag == "profile":
            self._profile = value
        elif flag in _SHAPES:
            self._profiles.setdefault(self._profile, {})[_SHAPES[flag]] = value
        elif flag in _PLUGINS:
            self._options.setdefault("plugins", []).append(posixpath.basename(value))
            self._note(word.text, "start workers with --plugin and this library", changes_engine=False)
        elif flag == "memPoolSize":
            for pool in value.split(","):
                if pool.startswith("workspace:"):
                    self._options["workspace"] = pool.removeprefix("workspace:")
                else:
                    self._note(f"--memPoolSize={pool}", "only the workspace pool can be set")
        else:
            self._note(word.text, _REMEDIES.get(flag, "trtfarm has no such option"))

    def _checked_options(self) -> dict[str, Any]:
        options = self._options
        profiles = [self._profiles[index] for index in sorted(self._profiles, key=lambda index: index.zfill(9))]
        if profiles:
            options.update(profiles[0] if len(profiles) == 1 else {"profiles": profiles})
        if "shapes" in self._named and profiles:
            self._note("--shapes", "beside a profile it only picks the shapes to time", changes_engine=False)
        elif "shapes" in self._named:
            options["shapes"] = self._named["shapes"]
        if re.fullmatch(r"[0-9.]+", options.get("workspace", "")):
            options["workspace"] += "MiB"
        try:
            ModelSpec.template(**options)
        except OptionError as error:
            for key, message in error.problems:
                self._note(key, message)
                for dropped in SHAPE_FLAGS if key in SHAPE_FLAGS else [key]:
                    options.pop(dropped, None)
        if "optimization_level" in options:
            options["optimization_level"] = int(options["optimization_level"])
        return options

    def _name(self, path: str) -> str:
        """After the engine's file or, in a Triton repository's NAME/1/model.plan, after its model."""
        engine = PurePosixPath(self._named.get("saveEngine") or path)
        if engine.stem == "model" and engine.parent.name.isdigit() and engine.parent.parent.name:
            return name_from_path(Path(f"{engine.parent.parent.name}.plan"))
        return name_from_path(Path(engine.name))

    def _note(self, subject: str, reason: str, *, changes_engine: bool = True) -> None:
        self._notes.append(Note(self._command.line, subject, reason, changes_engine))
