"""What reading and fitting leave behind in the process, and on its disk."""

import os
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack

import numba
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from hazardry.arrays import kernel
from hazardry.model.file import replacing
from hazardry.parallel import single_threaded_blas

posix = pytest.mark.skipif(os.name != "posix", reason="signals and file modes are POSIX's")


@posix
def test_a_hang_up_leaves_no_rows_behind(tmp_path):
    (tmp_path / "a.csv").write_text("t,e\n1,1\n")
    (scratch := tmp_path / "scratch").mkdir()
    code = (
        "import glob, signal, hazardry as hz; scan = hz.scan('a.csv', time='t', event='e');"
        "print(len(glob.glob('scratch/*/*')), flush=True); signal.raise_signal(signal.SIGHUP)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # The tests may run under nohup.
    )
    assert (done.stdout, done.returncode, list(scratch.iterdir())) == (b"1\n", 128 + signal.SIGHUP, [])


def test_python_exits_after_a_bad_row_early_in_a_long_windows_file(tmp_path):
    (tmp_path / "a.csv").write_text("n,town\n1,Cádiz\n2\n" + "1,Cádiz\n" * 2_000_000, "cp1252")
    code = "from hazardry.files import delimited, read; delimited._BATCH_BYTES = 1 << 18; read.read('a.csv')"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, timeout=60)
    assert done.returncode == 1 and b"Row 3 of a.csv has 1 cells" in done.stderr


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode(tmp_path, mode):
    (path := tmp_path / "out").touch()
    path.chmod(mode)
    with replacing(path) as scratch:
        scratch.write_text("new")
        assert not scratch.stat().st_mode & 0o077
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_overlapping_fits_give_the_blas_its_threads_back():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with single_threaded_blas():  # It loads SciPy's BLAS.
        pass
    with threadpool_limits(2, "blas"), ExitStack() as second:
        with single_threaded_blas():
            second.enter_context(single_threaded_blas())
        assert threads() == {1}
        second.close()
        assert threads() == {2}


def test_a_kernel_compiles_where_nothing_can_be_cached():
    scope = {}
    exec(compile("def twice(x): return 2 * x", "/no/such/file.py", "exec"), scope)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(scope["twice"])
    assert kernel(scope["twice"])(4) == 8
