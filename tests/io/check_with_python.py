"""Holds the files that dodiff writes against NumPy, safetensors and SciPy.

usage: check_with_python.py REWRITE_PROGRAM
"""

import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import scipy.io
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
TYPES = ["b1", "i1", "u1", "i4", "i8", "f4", "f8", "c8", "c16"]


def rewrite(source: Path, target: Path, *flags: str) -> Path:
    subprocess.run([sys.argv[1], source, target, *flags], check=True)
    return target


def check_same(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray]) -> None:
    assert ours.keys() == theirs.keys()
    for name, array in theirs.items():
        np.testing.assert_array_equal(ours[name], array, strict=True, err_msg=name)


def check_arrays(folder: Path) -> None:
    rng = np.random.default_rng(0)
    arrays = {
        f'größe/"{code}" {shape}': np.asarray(
            rng.uniform(0, 100, shape) * (1 + 2j if code[0] == "c" else 1), code
        )
        for code in TYPES
        for shape in [(), (0, 2), (3,), (2, 1, 50)]
    }
    np.savez(folder / "all.npz", allow_pickle=False, **arrays)
    for flags in [(), ("compress",)]:
        check_same(dict(np.load(rewrite(folder / "all.npz", folder / "ours.npz", *flags))), arrays)
    for array in arrays.values():
        np.save(folder / "one.npy", array)
        check_same({"": np.load(rewrite(folder / "one.npy", folder / "ours.npy"))}, {"": array})
    narrow = {name: array for name, array in arrays.items() if array.dtype != "c16"}
    save_file(narrow, folder / "all.safetensors")
    check_same(load_file(rewrite(folder / "all.safetensors", folder / "ours.safetensors")), narrow)


def check_matrices(folder: Path) -> None:
    sources = [*(FIXTURES / "arrays").glob("*.mtx")]
    assert sources
    for source in sources:
        theirs = scipy.sparse.coo_array(scipy.io.mmread(source, spmatrix=False)).toarray()
        ours = scipy.io.mmread(rewrite(source, folder / "ours.mtx"), spmatrix=False).toarray()
        np.testing.assert_array_equal(ours, theirs, strict=True)


def check_model(folder: Path) -> None:
    """Follows docs/files.md. A model that Python has written again must still load."""
    path = rewrite(FIXTURES / "saved" / "v1_ops.safetensors", folder / "ours.model")
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
        codes = {name: file.get_slice(name).get_dtype() for name in file.offset_keys()}
    arrays = load_file(path)
    assert all(isinstance(json.loads(line), dict) for line in metadata["dodiff.graph"].splitlines())
    covered = "".join(metadata[f"dodiff.{key}"] + "\n" for key in ["version", "complex", "graph"]).encode()
    for name, array in sorted(arrays.items()):
        covered += f"{name}\n{codes[name]}\n{','.join(map(str, array.shape))}\n".encode() + array.tobytes()
    assert metadata["dodiff.checksum"] == f"crc32:{zlib.crc32(covered):08x}"
    save_file(arrays, folder / "theirs.model", metadata)
    assert rewrite(folder / "theirs.model", folder / "again.model").read_bytes() == path.read_bytes()


for check in [check_arrays, check_matrices, check_model]:
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(temporary))
print("NumPy, safetensors and SciPy read the files that dodiff writes")
