"""One cell, run again and again in a real kernel, leaves nothing behind."""

import ast
import os

import pytest
from jupyter_client.manager import run_kernel

SETUP = """
import gc, os, tempfile, threading, weakref
import psutil, torch, explorer

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(torch.rand(1000, 1000))

    def forward(self, p):
        return self.table[p][:, -1]

models = weakref.WeakSet()

def census():
    gc.collect()
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {
        "megabytes": sum(each.memory_info().rss for each in family) >> 20,
        "processes": len(family),
        "descriptors": sum(each.num_fds() for each in family),
        "temporary files": len(os.listdir(tempfile.gettempdir())),
        "models": len(models),
    }
"""
# Each size needs a build of its own.
CELL = """
model = Net()
models.add(model)
display(explorer.explore(model, torch.arange(2 + {number})))
"""


def execute(client, code, **expressions):
    """As JupyterLab does, which names the cell."""
    content = {"code": code, "silent": False, "user_expressions": expressions}
    request = client.session.msg("execute_request", content, metadata={"cellId": "one"})
    client.shell_channel.send(request)
    while (reply := client.get_shell_msg(timeout=300))["msg_type"] != "execute_reply":
        pass
    assert reply["content"]["status"] == "ok", reply["content"]
    return reply["content"]["user_expressions"]


@pytest.mark.corpus
def test_200_explorations_leave_memory_processes_and_files_flat(tmp_path, fresh_view):
    def census_after(numbers):
        for number in numbers:
            execute(client, CELL.format(number=number))
        return ast.literal_eval(execute(client, "", it="census()")["it"]["data"]["text/plain"])

    with run_kernel(env=os.environ | {"TMPDIR": str(tmp_path)}) as client:
        execute(client, SETUP)
        before = census_after(range(40))  # by when the worker's cache of builds is full
        after = census_after(range(40, 240))

    print(before, after)  # for docs/benchmarks.md
    assert after.pop("megabytes") < 1.05 * before.pop("megabytes")
    # ipykernel closes the sockets of finished threads only every 10 s.
    assert after.pop("descriptors") <= before.pop("descriptors") + 10
    assert all(after[name] <= before[name] for name in before), (before, after)
    assert after["models"] == 1
