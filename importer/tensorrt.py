"""The TensorRT module that this process uses. One process can hold only one of the two builds."""

import importlib
import sys
from typing import Any

from trtfarm.toolchain import MODULES, selected_module

# A caller that hands us a network has already chosen.
_loaded = [name for name in MODULES.values() if name in sys.modules]
trt: Any = importlib.import_module(_loaded[0] if len(_loaded) == 1 else selected_module())
