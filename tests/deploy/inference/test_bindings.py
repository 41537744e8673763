"""The TensorRT stand-in against NVIDIA's real bindings. platewatch runs on the one, so its calls fit the other."""

import ast
import json
import os
import re
import subprocess

import pytest

from tests.gpu_stand_ins.prepare import BINDINGS, FOLDER
from tests.support.running import CHECKOUT, jetpack_python

pytestmark = pytest.mark.slow

DESCRIBE = """
import json, tensorrt_bindings as trt
class Monitor(trt.IProgressMonitor): pass
Monitor(), trt.Logger(trt.Logger.ERROR)
classes = {name: kind for name, kind in vars(trt).items() if isinstance(kind, type)}
def docstrings(kind): return {member: getattr(kind, member, None).__doc__ for member in dir(kind)}
print(json.dumps({name: docstrings(kind) for name, kind in classes.items()}, default=str))
"""
MADE_BY_PLATEWATCH = {"Logger", "Builder", "OnnxParser", "Runtime"}
OTHER_MEMBERS = {
    "NetworkDefinitionCreationFlag": "STRONGLY_TYPED",
    "MemoryPoolType": "WORKSPACE",
    "DataType": "UINT8",
    "Logger": "ERROR",
    "IBuilderConfig": "progress_monitor",
    "OnnxParser": "num_errors",
}


def stand_in_methods():
    tree = ast.parse((CHECKOUT / "tests" / "gpu_stand_ins" / "python" / "tensorrt.py").read_text())
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for method in (node for node in owner.body if isinstance(node, ast.FunctionDef) and not node.decorator_list):
            if method.name != "__init__" or owner.name in MADE_BY_PLATEWATCH:
                yield owner.name, method.name, [argument.arg for argument in method.args.posonlyargs + method.args.args]


def accepts(docstring, names):
    """Whether one overload takes just these arguments, in this order, with defaults for any others."""
    for signature in re.findall(r"\((self: .*)\) ->", docstring):
        parameters = re.findall(r"(?:^|, )(\w+): (.*?)(?=, \w+: |$)", signature)
        same = all(
            real in (ours, f"arg{i - 1}") for i, (ours, (real, _)) in enumerate(zip(names, parameters, strict=False))
        )
        if same and len(parameters) >= len(names) and all(" = " in rest for _, rest in parameters[len(names) :]):
            return True
    return False


@pytest.mark.parametrize("version", BINDINGS)
def test_names_and_signatures(version):
    folder = FOLDER / f"tensorrt-{version}"
    if not (folder.exists() and jetpack_python()):
        pytest.skip("needs Python 3.10, and `make gpu-checks` first")
    paths = dict.fromkeys(("PYTHONPATH", "LD_LIBRARY_PATH"), str(folder))
    real = json.loads(subprocess.check_output([jetpack_python(), "-c", DESCRIBE], env=os.environ | paths))
    methods = list(stand_in_methods())
    assert len(methods) > 20
    assert [(owner, name) for owner, name, names in methods if not accepts(real[owner][name], names)] == []
    assert [(owner, name) for owner, name in OTHER_MEMBERS.items() if name not in real[owner]] == []
