"""`trtfarm manifest`: write a manifest from what a team runs today."""

import io
import json
from pathlib import Path
from typing import Annotated

import typer


def manifest(
    from_trtexec: Annotated[Path, typer.Option(metavar="SCRIPT", help="A shell script with trtexec lines.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write the manifest as JSON.")] = False,
) -> None:
    """Turn the trtexec lines of a script into a manifest, without running them.

    Names all that does not carry over, and exits 1 if that would change an engine.
    """
    from ruamel.yaml import YAML

    from trtfarm.core.errors import InputError
    from trtfarm.manifest.trtexec import translate

    result = translate(from_trtexec, output.parent if output else None)
    losses = [note for note in result.notes if note.changes_engine]
    text = io.StringIO()
    if as_json or (output and output.suffix.lower() == ".json"):
        text.write(json.dumps({"models": result.models}, indent=2) + "\n")
    else:
        text.writelines(f"# {note}\n" for note in losses)
        writer = YAML()
        writer.width = 4096
        writer.indent(sequence=4, offset=2)
        writer.dump({"models": result.models}, text)
    if output is None:
        typer.echo(text.getvalue(), nl=False)
    else:
        try:
            with output.open("x", encoding="utf-8") as file:
                file.write(text.getvalue())
        except OSError as error:
            raise InputError(f"cannot write {output}: {error.strerror}") from error
    for note in result.notes:
        typer.echo(f"{from_trtexec}: {note}", err=True)
    if losses:
        raise typer.Exit(1)
