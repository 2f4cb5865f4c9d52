import importlib.util
import shutil

import pytest

pytest.register_assert_rewrite("live_harness")


@pytest.fixture(scope="package", autouse=True)
def live_environment(tmp_path_factory):
    """The jobs share one new compile cache, so that each C++ kernel is built once."""
    assert shutil.which("kblame"), "kblame is not on PATH: install it with `pip install .`"
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path_factory.mktemp("compile-cache")))
        patch.setenv("TORCHINDUCTOR_VEC_ISA_OK", "1")  # Saves each job seconds of probing.
        for name in ("KBLAME", "TORCH_TRACE", "INDUCTOR_PROVENANCE"):
            patch.delenv(name, raising=False)
        yield
