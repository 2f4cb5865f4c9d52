import shutil

import pytest

pytest.register_assert_rewrite("native_tools")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    assert shutil.which("kblame"), "kblame is not on PATH: install it with `pip install .`"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KBLAME_ADDR2LINE", raising=False)
    monkeypatch.delenv("TORCH_ADDR2LINE_BINARY", raising=False)
    return tmp_path / "cache/kblame/symbols"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    from native_tools import build

    return build(tmp_path_factory.mktemp("native") / "server")
