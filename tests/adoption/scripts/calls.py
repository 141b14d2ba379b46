import subprocess
import sys
from pathlib import Path

shapes = {"min": (1, 1), "opt": (2, 8), "max": (4, int(sys.argv[1]))}
command = ["trtexec", f"--onnx={Path('models/text.onnx').resolve()}", "--saveEngine=from_python.plan", "--noTF32"]
command += [f"--{kind}Shapes=ids:{batch}x{length}" for kind, (batch, length) in shapes.items()]
subprocess.run(command, cwd="out", check=True, capture_output=True)
