"""The installed package, moved to where the Toolkit that built it is gone."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import holdfast as hf
import pytest

PROGRAM = """
import holdfast as hf, re
hf.compile("#include <only_here.h>\\n__global__ void k() {}").kernel("k")
print(*set(re.findall(r"/.*lib(?:cudart|nvrtc)\\.so", open("/proc/self/maps").read())))
"""
SITE = "lib/python3/site-packages"


def loaded(name):
    return Path(re.search(rf"/.*/lib{name}\.so.*", Path("/proc/self/maps").read_text())[0])


@pytest.mark.parametrize(
    ("cudart", "nvrtc", "headers"),
    [
        (f"{SITE}/nvidia/cu{{}}/lib", f"{SITE}/nvidia/cu{{}}/lib", f"{SITE}/nvidia/cu{{}}/include"),
        (
            f"{SITE}/nvidia/cuda_runtime/lib",
            f"{SITE}/nvidia/cuda_nvrtc/lib",
            f"{SITE}/nvidia/cuda_runtime/include",
        ),
        ("lib", "lib", "include"),
    ],
    ids=["pip", "pip before CUDA 13", "conda"],
)
def test_cuda_may_come_from_the_environment(tmp_path, cudart, nvrtc, headers):
    package = shutil.copytree(Path(hf.__file__).parent, tmp_path / SITE / "holdfast")
    module = next(package.glob("_core*.so"))
    contents = module.read_bytes()
    search_path = re.search(rb"[^\0]*\$ORIGIN/\.\./nvidia[^\0]*", contents)[0]
    module.write_bytes(contents.replace(search_path, re.sub(rb"(^|:)/.", rb"\1/?", search_path)))
    major = loaded("nvrtc").name.split(".")[2]
    for name, folder in (("cudart", cudart), ("nvrtc", nvrtc)):
        (folder := tmp_path / folder.format(major)).mkdir(parents=True, exist_ok=True)
        shutil.copy(loaded(name), folder / f"lib{name}.so.{major}")
        for builtins in loaded(name).parent.glob(f"lib{name}-builtins.so.*"):
            (folder / builtins.name).symlink_to(builtins)
    (headers := tmp_path / headers.format(major)).mkdir(parents=True)
    for name in ("cuda_fp16.h", "only_here.h"):
        (headers / name).touch()
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / SITE), "LD_LIBRARY_PATH": ""}
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        capture_output=True,
        text=True,
        env=environment,
        cwd=tmp_path,
    )
    assert [x.startswith(str(tmp_path)) for x in ran.stdout.split()] == [True, True], ran
    shutil.rmtree(tmp_path)  # NVRTC is large
