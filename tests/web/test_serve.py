import socket
import subprocess
import sys

import httpx
import pytest

from nearkin import web
from nearkin.errors import NearkinError
from nearkin.model.file import storage


def test_the_command_serves_on_loopback_and_leaves_the_model_alone(table_model, tmp_path):
    path = tmp_path / "m.nearkin"
    storage.save(table_model, path)
    before = path.read_bytes(), path.stat().st_mtime_ns
    command = [sys.executable, "-m", "nearkin", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as it:
        try:
            address = it.stdout.readline().split()[3]
            assert address.startswith("http://127.0.0.1:")
            row = dict.fromkeys(table_model.schema.features)
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                reply = client.post("predict", json={"rows": [row]})
        finally:
            it.terminate()
        assert it.communicate()[1] == ""
    assert reply.json()["predictions"][0]["prediction"] in table_model.classes
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


def test_a_busy_port_is_a_clear_error(table_model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(NearkinError, match=f"Port {port} .* in use.\n.*`port`"):
            web.serve(table_model, port=port)


@pytest.mark.parametrize("given", [{"port": 70_000}, {"port": -1}, {"host": ""}])
def test_an_impossible_address_is_refused_before_any_socket_opens(table_model, given, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    with pytest.raises(NearkinError, match=f"`{next(iter(given))}`"):
        web.serve(table_model, **given)


def test_without_the_extra_the_error_gives_the_install_command(table_model, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(NearkinError, match=r"pip install.*\[web\]"):
        web.serve(table_model, port=0)


def test_the_server_does_not_import_matplotlib():
    code = "import sys, nearkin.web.app; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"
