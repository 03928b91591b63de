"""Checks the library in this folder against PyTorch's results, and times it.

    pip install -r requirements.txt
    python check.py

Exits with 0 if the results match, 1 if they differ or it fails, and 2 if it cannot tell.
IR Explorer wrote this folder. run.json says what it holds.
"""

import ctypes
import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import tvm_ffi

HERE = Path(__file__).resolve().parent
NAIVE, POOLED = 1, 2  # the VM's allocators
EXISTS, CAPABILITY, NAME = 0, 4, 5  # attributes of a device

runtime = tvm_ffi.get_global_func


class CannotTellError(Exception):
    """This machine cannot run the library, or PyTorch's result does not decide."""


def load(name: str) -> Any:
    return np.load(HERE / name, allow_pickle=False)


def attribute(device: Any, which: int) -> Any:
    return runtime("runtime.GetDeviceAttr")(device.dlpack_device_type(), 0, which)


def start(run: dict[str, Any]) -> tuple[Any, Any]:
    """The library's entry, and the device that it runs on."""
    try:
        for name in run["runtime"]:
            ctypes.CDLL(str(HERE / name), ctypes.RTLD_GLOBAL)
    except OSError as error:
        raise CannotTellError(f"TVM's runtime for {run['target']} does not load: {error}") from None
    device, host = tvm_ffi.device(run["target"], 0), tvm_ffi.device("cpu", 0)
    if not attribute(device, EXISTS):
        raise CannotTellError(f"This machine has no {run['target']} device")
    devices = [host.dlpack_device_type(), 0, NAIVE]
    if run["target"] != "cpu":  # PyTorch too caches a GPU's memory
        devices = [device.dlpack_device_type(), 0, POOLED, *devices]
        print("Device:", attribute(device, NAME))
        built = int(run["arch"].removeprefix("sm_"))
        present = int(attribute(device, CAPABILITY).replace(".", ""))
        if built // 10 != present // 10 or built > present:
            raise CannotTellError(f"This device needs an export with arch='sm_{present}'")
    library = tvm_ffi.load_module(str(HERE / "library.so"))
    machine = library["vm_load_executable"]()
    machine["vm_initialization"](*devices)
    return machine[run["entry"]], device


def upload(run: dict[str, Any], device: Any, filler: int) -> list[Any]:
    """Each input lies between margins, so that a read outside it gives the filler."""
    tensors = []
    for entry in run["inputs"]:
        edge = np.full(entry["margin"], filler, np.uint8)
        whole = np.concatenate([edge, load(entry["value"]).reshape(-1).view(np.uint8), edge])
        shape, dtype = tvm_ffi.Shape(whole.shape), tvm_ffi.dtype("uint8")
        tensors.append(runtime("runtime.TVMTensorAllocWithScope")(shape, dtype, device, None))
        runtime("runtime.TVMTensorCopyFromBytes")(tensors[-1], pointer(whole), whole.nbytes)
    return tensors


def download(result: Any) -> list[Any]:
    if isinstance(result, tvm_ffi.Array):
        return [leaf for part in result for leaf in download(part)]
    if not isinstance(result, tvm_ffi.Tensor):
        return [np.asarray(result)]
    dtype = str(result.dtype)
    stored = {"bfloat16": "uint16", "bool": "uint8"}.get(dtype, dtype)
    array = np.empty(tuple(result.shape), stored)
    if array.size:
        runtime("runtime.TVMTensorCopyToBytes")(result, pointer(array), array.nbytes)
    if dtype == "bfloat16":
        return [np.asarray(array.astype(np.uint32) << 16).view(np.float32)]
    return [array]


def pointer(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def same(a: Any, b: Any) -> Any:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def also_right(facts: dict[str, Any], actual: Any) -> Any:
    """The elements that PyTorch leaves open, and that hold one of the values it allows."""
    if "targets" in facts:  # any of the writes to one element may win
        targets = load(facts["targets"])
        allowed = np.zeros(actual.size, bool)
        allowed[targets[same(actual.reshape(-1)[targets], load(facts["written"]))]] = True
        return allowed.reshape(actual.shape)

    # A sort may put equal elements in any order.
    data, picked, dim = load(facts["data"]), load(facts["picked"]), facts["dim"]

    def same_elements(elements: Any) -> Any:
        if not facts["unsorted"]:
            return elements == picked
        equal = np.sort(elements, dim) == np.sort(picked, dim)
        return np.broadcast_to(equal.all(dim, keepdims=True), elements.shape)

    if facts["result"] == 0:
        return same_elements(actual)
    inside = actual.clip(0, data.shape[dim] - 1)
    distinct = (np.diff(np.sort(actual, dim), axis=dim) != 0).all(dim, keepdims=True)
    return (inside == actual) & same_elements(np.take_along_axis(data, inside, dim)) & distinct


def difference(rule: dict[str, Any], actual: Any) -> str | None:
    expected = load(rule["value"])
    if expected.dtype == bool:
        expected = expected.view(np.uint8)
    if rule["is_number"]:
        actual = actual.squeeze()
    if actual.shape != expected.shape:
        return f"its shape is {actual.shape} where PyTorch gives {expected.shape}"
    right = same(expected, actual)
    if rule["facts"]:
        right |= also_right(rule["facts"], actual)
    if rule["relative"] is not None:
        wanted = expected.astype(np.float64)
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(actual.astype(np.float64) - wanted) - rule["relative"] * np.abs(wanted)
            right |= error - load(rule["absolute"]) <= 0
    if right.all():
        return None
    at = tuple(map(int, np.argwhere(~right)[0]))
    return (
        f"{np.count_nonzero(~right):,} of {right.size:,} elements differ. "
        f"At {list(at)} it gives {actual[at]} where PyTorch gives {expected[at]}"
    )


def check(run: dict[str, Any], result: Any) -> bool:
    outputs = download(result)
    if run["returned"] and len(outputs) != len(run["returned"]):
        outputs = [outputs[position] for position in run["returned"]]
    found = [(rule, difference(rule, outputs[rule["position"]])) for rule in run["expected"]]
    wrong = [(rule, words) for rule, words in found if words]
    for rule, words in wrong:
        print(f"Result {rule['position']}: {words}.")
    if run["fault"]:
        print(run["fault"])
    if run["fault"] or not all(rule["doubt"] for rule, _ in wrong):
        return False
    if doubt := wrong[0][0]["doubt"] if wrong else run["doubt"]:
        raise CannotTellError(f"Not compared: {doubt}")
    return True


def time_calls(entry: Any, inputs: list[Any], device: Any) -> str:
    synchronize = runtime("runtime.Device_StreamSync")
    samples: list[float] = []
    while len(samples) < 8 or (len(samples) < 1000 and sum(samples) < 1):
        begun = time.perf_counter()
        entry(*inputs)
        synchronize(device, 0)
        samples.append(time.perf_counter() - begun)
    warm = samples[3:]
    low, median, high = (1e3 * q for q in statistics.quantiles(warm, method="inclusive"))
    return f"One call: {median:.4g} ms (quartiles {low:.4g} to {high:.4g}, {len(warm)} calls)"


def main() -> int:
    run = json.loads((HERE / "run.json").read_text())
    subject = run["node"] or "the whole program"
    print(f"{run['title']!a}: {subject}, {run['lowerings']}, {run['target']} {run['arch'] or ''}")
    try:
        entry, device = start(run)
        for filler in run["filler"], run["filler"] ^ 0x80:
            inputs = upload(run, device, filler)
            if not check(run, entry(*inputs)):
                print("Differs from PyTorch.")
                return 1
        times = time_calls(entry, inputs, device)
        if not check(run, entry(*inputs)):
            print("Differs from PyTorch. An earlier call was right, which points to a race.")
            return 1
    except CannotTellError as error:
        print(f"{error}.")
        return 2
    print("Matches PyTorch.")
    print(times)
    return 0


if __name__ == "__main__":
    sys.exit(main())
