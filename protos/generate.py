"""Write the Python code of the contracts under the folder given.

The services are built from the descriptors, so of gRPC's own code only the types are needed.
"""

import subprocess
import sys
from pathlib import Path

ROOT, TOOLS, OUT = Path(__file__).parent, Path(sys.executable).parent, sys.argv[1]

subprocess.run(
    [
        *(sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={ROOT}"),
        *(f"--plugin={TOOLS / name}" for name in ("protoc-gen-mypy", "protoc-gen-mypy_grpc")),
        *(f"--python_out={OUT}", f"--mypy_out=quiet:{OUT}", f"--mypy_grpc_out=quiet:{OUT}"),
        *map(str, sorted(ROOT.rglob("*.proto"))),
    ],
    check=True,
)
