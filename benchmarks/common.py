"""Timing and reporting shared by the benchmarks."""

import json
import os
import platform
import subprocess
import sys
import time


def heading(text):
    print(f"\n## {text}\n", flush=True)


def show(name, value, target="", met=None):
    """Print one measured figure, with its target and whether it was met."""
    value = f"{value:.3g}" if isinstance(value, float) else str(value)
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"{name:<66} {value:>14}  {target:<24} {verdict}".rstrip(), flush=True)


def timed(function, repeats=1):
    """The function's last result, and the median of its times in seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return result, sorted(seconds)[len(seconds) // 2]


def in_fresh_process(function, *arguments):
    """Run a module-level function in a new interpreter. Returns its JSON result and the peak memory in MB."""
    module = sys.modules[function.__module__].__spec__.name
    code = (
        f"import json, {module} as m; from benchmarks.common import peak_memory; "
        f"print(json.dumps([m.{function.__name__}(*{arguments!r}), peak_memory()]))"
    )
    output = subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True)
    return json.loads(output.stdout.splitlines()[-1])


def peak_memory():
    """This process's peak resident memory in MB. Unlike getrusage, it leaves out the parent's. Linux only."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def machine():
    return f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
