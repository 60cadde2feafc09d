"""Files behind URLs. Every server is on loopback, and no client may look for credentials elsewhere."""

import functools
import http.server
import logging
import threading
import traceback
from pathlib import Path

import deltalake
import fsspec
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from moto.server import ThreadedMotoServer

import sqlslice
from sqlslice.cli import main
from sqlslice.errors import DataError

SECRET = "t0p%2Fs3cret"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lake")
    for shop, number in (("007", 1), ("7", 2)):
        (part := folder / f"out/shop={shop}").mkdir(parents=True)
        pl.DataFrame({"a": [number]}).write_parquet(part / "part 0.parquet")
        deltalake.write_deltalake(folder / "delta", pl.DataFrame({"a": [number]}), mode="overwrite")
    (folder / "out/_SUCCESS").touch()
    (folder / "rows.csv").write_text("Title\n\nkind,e\n" + "x,1\ny,0\n" * 50)
    return folder


@pytest.fixture(scope="module")
def web(lake):
    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.path.partition("?")[2] not in ("", f"sig={SECRET}"):
                return self.send_error(403)
            return super().send_head()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=lake)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def upload(lake, system, root):
    for path in filter(Path.is_file, lake.rglob("*")):
        system.pipe_file(f"{root}/{path.relative_to(lake).as_posix()}", path.read_bytes())
    return root


@pytest.fixture(scope="module")
def s3(lake):
    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        patch.setenv("AWS_ACCESS_KEY_ID", "testing")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
        (system := fsspec.filesystem("s3")).mkdir("bucket", region_name="eu-west-1")
        yield upload(lake, system, "s3://bucket")
    server.stop()


def in_memory(lake, scheme):
    """The real clients of Google and Azure would ask a metadata service for credentials."""

    class System(MemoryFileSystem):
        protocol = scheme

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix(f"{scheme}://"))

    fsspec.register_implementation(scheme, System, clobber=True)
    return upload(lake, System(), f"{scheme}://{scheme}-bucket")


@pytest.fixture(scope="module", params=["s3", "web", "gs", "abfs"])
def root(request, lake):
    name = request.param
    return request.getfixturevalue(name) if name in ("s3", "web") else in_memory(lake, name)


@pytest.mark.parametrize("part", ["out", "out/", "out/*", "out/*/*.parquet", "out/**/*.parquet"])
def test_folders_and_globs(read, root, part):
    assert read(f"{root}/{part}").columns == {"a": [1, 2], "shop": ["007", "7"]}


def test_a_file_is_named_by_its_address(read, root):
    found = read(f"{root}/rows.csv")
    assert found.columns["e"] == [1, 0] * 50
    assert f"{root}/rows.csv" in found.notes[0]
    with pytest.raises(DataError, match=r"absent\.csv.*does not exist"):
        read(f"{root}/absent.csv")


def test_a_delta_table(read, root):
    assert read(f"{root}/delta").columns == {"a": [2]}
    with pytest.raises(DataError, match="Delta"):
        read(f"{root}/delta/*.parquet")


def test_a_new_file_is_seen_by_the_next_read(read, s3):
    for number in range(2):
        fsspec.filesystem("s3", skip_instance_cache=True).pipe_file(f"{s3}/new/{number}.csv", b"a\n1\n")
        assert read(f"{s3}/new").columns == {"a": [1] * (number + 1)}


@pytest.mark.parametrize("form", ["http://{}/rows.csv?sig={}", "http://me:{1}@{0}/rows.csv"])
def test_no_secret_is_shown_or_stored(web, tmp_path, capsys, caplog, form):
    address, database = form.format(web.removeprefix("http://"), SECRET), tmp_path / "audit.duckdb"
    with caplog.at_level(logging.DEBUG, "sqlslice"):
        assert main(["find", address, "--error", "e", "--db", str(database)]) == 0
        assert main(["find", address, "--error", "absent"]) == 2
        assert main(["show", address]) == main(["find", "x.csv", address]) == 2
    with pytest.raises(DataError, match=r"403|does not exist") as failure:
        sqlslice.find(address.replace("rows", "absent").replace("sig=", "sag="), error="e")
    output = "".join([*capsys.readouterr(), caplog.text, *traceback.format_exception(failure.value)])
    assert "kind = 'x'" in output
    assert "s3cret" not in output + database.read_bytes().decode("latin-1")


@pytest.mark.parametrize(
    "address", [f"s3://key:{SECRET}@bucket/rows.csv", f"ftp://me:{SECRET}@127.0.0.1/a.csv"]
)
def test_an_address_that_cannot_be_used(read, s3, address):
    with pytest.raises(DataError, match="https://") as failure:
        read(address)
    assert "s3cret" not in str(failure.value)
