import shutil

import pytest

import fake_cuda

pytest.register_assert_rewrite("recordings")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    assert shutil.which("kblame"), "kblame is not on PATH: install it with `pip install .`"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("KBLAME", "RANK", "WORLD_SIZE", "CUDA_INJECTION64_PATH", "KBLAME_ADDR2LINE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def double(tmp_path_factory):
    if not fake_cuda.cupti_headers():
        pytest.skip("CUPTI's headers are not in CUDA_HOME or /usr/local/cuda")
    folder = tmp_path_factory.mktemp("double")
    fake_cuda.build_double(folder)
    return folder


@pytest.fixture(scope="session")
def server(double):
    return fake_cuda.build_program(double, fake_cuda.HERE / "programs/server.cpp")
