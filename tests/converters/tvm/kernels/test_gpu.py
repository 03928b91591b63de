"""The cuda target on a real device. `test_running.py` has the cases that all devices share."""

import subprocess

import pytest
import torch

import explorer
from explorer import gallery
from explorer.apps.cli import main
from tests import planted
from tests.converters.tvm.kernels import faults
from tests.converters.tvm.kernels.elsewhere import check_export, rpc_server
from tests.converters.tvm.lowerings.converted import Converted, on_target

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def arch(flip):
    return flip.run(target="cuda").record.arch


@pytest.fixture(scope="module")
def other_arch(arch):
    return "sm_80" if arch == "sm_90" else "sm_90"


def test_auto_takes_the_gpu_under_its_own_name(flip):
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    names = subprocess.check_output(query, text=True).splitlines()
    run = flip.run()

    assert (run.matches, run.record.target, run.record.device.type) == (True, "cuda", "gpu")
    # A MIG slice adds its size to the card's name.
    assert run.record.device.name.startswith(tuple(names))


def test_another_architecture_compiles_and_does_not_run(flip, other_arch):
    run = flip.run(target="cuda", arch=other_arch)

    assert run.matches is None
    assert f"cannot run code for {other_arch}" in run.reason


@pytest.mark.parametrize("name", gallery.names())
def test_the_gallery_matches_when_repaired(name, tmp_path):
    report = explorer.explore(*gallery.build(name), lowerings="repaired", check="shapes")
    run = report.run(target="cuda")
    assert run.matches is True, run.reason

    run.export(tmp_path)
    status, printed = check_export(tmp_path)
    assert status == 0, printed


class Decoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(500, 64)
        self.block = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
        self.head = torch.nn.Linear(64, 500)

    def forward(self, tokens):
        hidden = self.block(self.tokens(tokens))
        return self.head(hidden[:, -1]).softmax(-1), hidden[tokens > 250]


class Detector(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = torch.nn.Conv2d(12, 8, 3, padding=1), torch.nn.BatchNorm2d(8)

    def forward(self, x):
        x = torch.cat([x[..., i::2, j::2] for i in range(2) for j in range(2)], 1)
        cells = torch.max_pool2d(self.norm(self.conv(x)).relu(), 2).flatten(2).transpose(1, 2)
        return cells[cells[..., 0] > 0.5], cells.mean(1)


@pytest.mark.parametrize(
    ("model", "example"),
    [
        (Decoder, lambda: torch.randint(500, (3, 40))),
        (Detector, lambda: torch.randn(2, 3, 64, 64)),
    ],
    ids=["decoder", "detector"],
)
def test_real_layers_around_indexing(model, example):
    torch.manual_seed(0)
    model, x = model().eval(), example()
    run = explorer.explore(model, x, lowerings="repaired", check="shapes").run(target="cuda")

    assert run.matches is True, run.reason
    with torch.no_grad():
        torch.testing.assert_close(run.outputs, list(model(x)), rtol=1e-4, atol=1e-4)


@pytest.mark.skipif(not torch.version.cuda, reason="needs a CUDA build of torch")
def test_a_model_that_lives_on_the_gpu_stays_as_it_is():
    class Counting(torch.nn.Linear):
        def forward(self, x):
            x[0] += torch.arange(4, device="cuda")
            return super().forward(x)[:, -1]

    model, x = Counting(4, 3).cuda(), torch.rand(5, 4, device="cuda")
    before = x.clone()
    wrong, repaired = (
        explorer.explore(model, x, lowerings=each) for each in (planted.SELECT, "repaired")
    )
    run = repaired.run(target="cuda")

    assert (wrong.ok, repaired.ok, run.matches) == (False, True, True), run.reason
    assert torch.equal(x, before)
    assert model.weight.is_cuda
    torch.testing.assert_close(run.outputs[-1], model(x).detach().cpu())


def test_a_tensor_of_more_elements_than_int32_counts():
    x = torch.empty(2**21 + 1, 1024, dtype=torch.uint8)
    x.view(torch.int64).random_()
    p = torch.tensor([-1, 0, 2**21, 2**20])
    built = Converted("x[p], x.flip(0)[:2], x[:, -1]", builder=on_target("cuda"), x=x, p=p)

    assert all(map(torch.equal, built.run(), [x[p], x[[-1, -2]], x[:, -1]]))


def test_many_blocks_neither_race_nor_lose_an_update():
    def program(x, mask, p):
        return x[mask], x.new_zeros(16).index_put((p,), x, accumulate=True)

    torch.manual_seed(0)
    size = 1_000_003
    args = torch.randint(100, (size,)), torch.rand(size) < 0.4, torch.randint(16, (size,))
    run = explorer.explore(program, args, lowerings="repaired", check="shapes").run(target="cuda")

    assert run.matches is True, run.reason
    torch.testing.assert_close(run.outputs, list(program(*args)))


@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float64", "int8", "uint8", "int16", "int32", "bool"]
)
def test_reads_and_writes_in_each_dtype(dtype):
    torch.manual_seed(0)
    # Small integers, whose sums are exact in each dtype.
    x, v = (torch.randint(4, (rows, 33)).to(getattr(torch, dtype)) for rows in (70, 300))
    Converted(
        "x[m], x[p], x[:, -1], x.masked_fill(m[:, None], 1), x.masked_scatter(m[:, None], v), "
        "x.index_put((p,), v, accumulate=True), x.gather(0, q), x.scatter_add(0, q, v), "
        "x.scatter_reduce(0, q, v, 'amax', include_self=False), x.nonzero()",
        builder=on_target("cuda"),
        x=x,
        v=v,
        m=torch.rand(70) < 0.5,
        p=torch.randint(-70, 70, (300,)),
        q=torch.randint(70, (300, 33)),
    ).check()


def test_a_device_fault_costs_only_the_worker(flip):
    run = flip.run("flip", "cuda", lowerings=faults.CRASHES)

    # TVM aborts if it frees a tensor after the fault.
    assert (run.matches, run.record.outcome in ("run", "crash")) == (False, True)
    assert flip.run("flip", "cuda").matches is True


def test_a_hang_costs_only_the_worker(flip):
    report = explorer.explore(faults.flipped, torch.arange(4.0), check="shapes", timeout=30)
    run = report.run("flip", "cuda", lowerings=faults.HANGS_ON_GPU)

    # A GPU that drives a display has a watchdog, which ends the kernel first.
    assert (run.matches, run.record.outcome in ("hang", "run", "crash")) == (False, True)
    assert flip.run("flip", "cuda").matches is True


def test_through_a_server(explored, expected):
    with rpc_server("--no-fork") as address:
        run = explored.run(remote=address)

    assert (run.matches, run.record.target) == (True, "cuda"), run.reason
    assert run.device.endswith(f"(GPU at {address})")
    torch.testing.assert_close(run.outputs, list(expected.values()), rtol=0, atol=0)


def test_an_export_runs(explored, tmp_path):
    explored.run(target="cuda").export(tmp_path)
    status, printed = check_export(tmp_path)

    assert (status, "Device: " in printed) == (0, True), printed


def test_an_export_of_a_fault_differs(explored, tmp_path):
    explored.run("select_1", "cuda", lowerings=planted.SELECT).export(tmp_path)
    status, printed = check_export(tmp_path)

    assert (status, "6 of 6 elements differ" in printed) == (1, True), printed


def test_a_write_outside_a_tensor_is_seen(flip):
    run = flip.run("flip", "cuda", lowerings=faults.overrunning("cuda"))

    assert (run.matches, "write outside a tensor" in run.reason) == (False, True), run.reason


def test_too_little_memory_is_no_finding(flip):
    with pytest.raises(explorer.ExplorerError, match=r"(too little|out of) memory"):
        flip.run("flip", "cuda", lowerings=faults.NEEDS_TERABYTES)
    assert flip.run("flip", "cuda").matches is True


def test_an_export_from_a_machine_with_no_driver_runs(explored, arch, worker_environment, tmp_path):
    with worker_environment(CUDA_VISIBLE_DEVICES="", TVM_COMPILE_FORCE_FALLBACK="1"):
        explored.run(target="cuda", arch=arch).export(tmp_path)
    status, printed = check_export(tmp_path)

    assert status == 0, printed


def test_an_export_for_another_architecture_cannot_tell(flip, other_arch, tmp_path):
    flip.run(target="cuda", arch=other_arch).export(tmp_path)
    status, printed = check_export(tmp_path)

    assert (status, "needs an export with arch=" in printed) == (2, True), printed


def test_doctor(capsys):
    main(["doctor"])

    assert "(GPU) runs x[1:] + 1 and matches PyTorch; auto takes it" in capsys.readouterr().out
