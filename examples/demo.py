"""Convert a few classic networks that ship with the onnx package, and one model that cannot convert."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
import onnx.parser

CLASSICS = ("squeezenet", "shufflenet", "inception_v1", "resnet50")
DETECTOR = """
<ir_version: 10, opset_import: ["": 18, "acme": 1]>
detector (float[1, 3, 64, 64] image, int64[1] dims) => (float[1, 3, 64, 64] heatmap, float[1, 1, 3, 64, 64] tiles) {
    ["neck/warp"] warped = acme.Warp(image)
    ["neck/relu"] heatmap = Relu(warped)
    ["head/unsqueeze"] tiles = Unsqueeze(image, dims)
}
"""


def write_models(folder: Path) -> None:
    folder.mkdir()
    shipped = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
    for name in CLASSICS:
        shutil.copy(shipped / f"light_{name}.onnx", folder / f"{name}.onnx")
    onnx.save(onnx.parser.parse_model(DETECTOR), folder / "detector.onnx")


def trtfarm(folder: Path, *arguments: str, expect: int = 0) -> None:
    """Run a command on a farm of the demo's own, whatever this machine's settings say."""
    print(f"\n$ trtfarm {shlex.join(arguments)}", flush=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TRTFARM_")}
    environment |= {"TRTFARM_HOME": str(folder / "farm"), "TRTFARM_CONFIG": os.devnull, "TRTFARM_TENSORRT": "rtx"}
    code = subprocess.call([sys.executable, "-m", "trtfarm", *arguments], cwd=folder, env=environment)
    if code != expect:
        sys.exit(f"That command should have exited with {expect}, not {code}.")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="trtfarm-demo-") as name:
        folder = Path(name)
        write_models(folder / "models")
        trtfarm(folder, "convert", "models/", "-o", "engines/", expect=1)  # The detector does not convert.
        written = sorted(plan.stem for plan in (folder / "engines").glob("*.plan"))
        if written != sorted(CLASSICS):
            sys.exit(f"The demo expected engines for {', '.join(CLASSICS)}, and found {written}.")
        trtfarm(folder, "engines")
    print("\nNow try your own: trtfarm convert MODELS/ -o engines/")


if __name__ == "__main__":
    main()
