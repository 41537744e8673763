"""Fetch and build what the GPU checks need: NVIDIA's real Python bindings, real pycuda, and stand-ins for the libraries
under them. Needs gcc, g++, nm and the CUDA headers. The bindings are NVIDIA's, so they stay in the ignored folder."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".cache" / f"gpu-checks-{sys.version_info.major}.{sys.version_info.minor}"
BINDINGS = ("10.3.0", "10.16.1.11", "11.4.0.106")
CUDA_ROOT = Path(os.environ.get("CUDA_ROOT", "/usr/local/cuda"))
PYCUDA = "2026.1"
CUDA_ERROR_NOT_SUPPORTED = 801


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--quiet", *arguments)


def wanted_symbols(extension):
    return [line.split()[-1] for line in run("nm", "-D", "-u", extension).splitlines() if "@" not in line]


def build_library(path, source, *more_sources):
    path.parent.mkdir(parents=True, exist_ok=True)
    run("gcc", "-shared", "-fPIC", "-o", path, f"-Wl,-soname,{path.name}", *more_sources, "-x", "c", "-", input=source)


def prepare_bindings(version):
    folder = FOLDER / f"tensorrt-{version}"
    if not (folder / "tensorrt_bindings").exists():
        for_jetpack = ["--python-version", "3.10", "--only-binary", ":all:"]  # TensorRT 10 has none for the newest
        pip("install", "--no-deps", *for_jetpack, "--target", folder, f"tensorrt-cu12-bindings=={version}")
    symbols = [s for s in wanted_symbols(folder / "tensorrt_bindings" / "tensorrt.so") if not s.startswith(("Py", "_"))]
    for name in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        source = "".join(f"void *{symbol}(void) {{ return 0; }}\n" for symbol in symbols)
        build_library(folder / f"lib{name}.so.{version.split('.')[0]}", source)


def prepare_pycuda():
    libraries, site = FOLDER / "lib", FOLDER / "site"
    if not (site / "pycuda").exists():
        build_library(libraries / "libcuda.so.1", "")
        shutil.copyfile(libraries / "libcuda.so.1", libraries / "libcuda.so")
        pip("download", "--no-deps", "--no-binary", "pycuda", "--dest", FOLDER, f"pycuda=={PYCUDA}")
        with tarfile.open(FOLDER / f"pycuda-{PYCUDA}.tar.gz") as archive:
            archive.extractall(FOLDER, filter="data")
        source = FOLDER / f"pycuda-{PYCUDA}"
        (source / "siteconf.py").write_text(
            f"CUDA_ROOT = {str(CUDA_ROOT)!r}\nCUDA_INC_DIR = [{str(CUDA_ROOT / 'include')!r}]\n"
            f"CUDA_ENABLE_CURAND = False\nCUDADRV_LIB_DIR = [{str(libraries)!r}]\nCXXFLAGS = ['-O0', '-g0']\n"
            f"LDFLAGS = ['-Wl,--no-as-needed', {f'-L{libraries}'!r}, '-lcuda']\n"
        )
        pip("install", "--no-deps", "--target", site, source, "pytools", "siphash24", "mako")
    symbols = [s for s in wanted_symbols(next(site.glob("pycuda/_driver*.so"))) if s.startswith("cu")]
    unsupported = "".join(
        f"__attribute__((weak)) int {s}() {{ return {CUDA_ERROR_NOT_SUPPORTED}; }}\n" for s in symbols
    )
    build_library(libraries / "libcuda.so.1", unsupported, Path(__file__).with_name("libcuda.c"))


if __name__ == "__main__":
    for version in BINDINGS:
        prepare_bindings(version)
    if (CUDA_ROOT / "include" / "cuda.h").exists():
        prepare_pycuda()
    else:
        print(f"No CUDA headers in {CUDA_ROOT}, so the tests through pycuda will skip. Set CUDA_ROOT.")
