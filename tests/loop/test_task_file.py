import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import sqlslice
from sqlslice import progress
from sqlslice.cli import main
from sqlslice.loop import Loop, read_task

TASK = """
target = "y"
train = "train.csv"
validation = { data = "validation.csv" }
test = "test.csv"
rounds = 1
xgboost = { n_estimators = 10, n_jobs = 1 }
quotas = { rows = 20 }

[[sources]]
name = "vendor"
data = "vendor.csv"
cost = 2
"""


@pytest.fixture
def path(tmp_path, rows):
    for seed, name in enumerate(("train", "validation", "test", "vendor")):
        rows(300, seed, rare=0.2 * bool(seed)).write_csv(tmp_path / f"{name}.csv")
    (tmp_path / "task.toml").write_text(TASK)
    return tmp_path / "task.toml"


def test_the_command_runs_from_any_folder_and_resumes(path, capsys):
    assert main(["loop", str(path), "--format", "json"]) == 0
    first = json.loads(capsys.readouterr().out)
    assert [line["round"] for line in first["rounds"]] == [0, 1]
    assert first["spent"] == 2 * first["purchases"][0]["drawn"] > 0
    assert path.with_suffix(".duckdb").exists()
    assert main(["loop", str(path), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["purchases"] == first["purchases"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds", "round", "Did you mean 'rounds'"),
        ("cost", "costs", r"'sources\.1'.*Did you mean 'cost'"),
        ("cost = 2", "cost = -2", r"'sources\.1\.cost'"),
        ("rounds = 1", "rounds = true", "'rounds'"),
        ("rounds = 1", "search = { alfa = 1 }", "Did you mean 'alpha'"),
        ("rounds = 1", 'strategy = "lpp"', "Did you mean 'lp'"),
        ("rounds = 1", 'database = "postgresql://me:secret@db/x"', "path of a DuckDB file"),
        ('target = "y"', "", "lacks the key 'target'"),
        ('target = "y"', "target = ", "not a TOML task file"),
        ('data = "vendor.csv"', 'env = "SQLSLICE_UNSET"', "SQLSLICE_UNSET is not set"),
        ('data = "vendor.csv"', 'env = "postgresql://me:secret@db/x"', "name of an environment variable"),
    ],
)
def test_a_wrong_key_is_named(path, old, new, message):
    path.write_text(TASK.replace(old, new))
    with pytest.raises(sqlslice.OptionError, match=message) as raised:
        read_task(path)
    assert "secret" not in str(raised.value)


def test_a_connection_string_from_the_environment_is_never_stored(path, postgres, monkeypatch):
    monkeypatch.setenv("VENDOR_URL", postgres)
    query = "SELECT 'rare' AS shop, n / 99::float AS x, 0.5 AS z, 3 AS y FROM generate_series(1, 99) n"
    path.write_text(TASK.replace('data = "vendor.csv"', f'env = "VENDOR_URL"\nquery = "{query}"'))
    said = []
    with progress.watch(lambda step, done: said.append(step)), Loop(path) as loop:
        assert loop.run()["rows_bought"][1] >= 20
        tables = loop.db.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'sqlslice'")
        everything = repr(loop.task) + "".join(
            str(loop.db.table(name).rows()) for name in tables["table_name"]
        )
    monkeypatch.setenv("VENDOR_URL", postgres + "_absent")
    with Loop(path) as loop, pytest.raises(sqlslice.DataError, match="'vendor'") as raised:
        loop.preview({"true": 1})
    everything += f"{said} {raised.value}"
    assert "postgresql://" not in everything
    assert postgres.split(":")[2].split("@")[0] not in everything


def test_a_signed_url_reaches_its_server_whole_and_its_secret_goes_nowhere_else(path, capsys):
    asked = []

    class Files(SimpleHTTPRequestHandler):
        def log_message(self, *details):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=path.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, status in (("absent", 2), ("vendor", 0)):
            url = f"http://127.0.0.1:{server.server_port}/{{}}.csv?sig=s3cr3t"
            path.write_text(
                TASK.replace("train.csv", url.format("train")).replace("vendor.csv", url.format(name))
            )
            assert main(["loop", str(path)]) == status
        server.shutdown()
    assert {"/train.csv?sig=s3cr3t", "/vendor.csv?sig=s3cr3t"} <= set(asked)
    shown = "".join(capsys.readouterr())
    assert "/absent.csv" in shown and "s3cr3t" not in shown
    with sqlslice.connect(path.with_suffix(".duckdb")) as db:
        tables = db.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'sqlslice'")
        assert not any("s3cr3t" in str(db.table(name).rows()) for name in tables["table_name"])


@pytest.mark.parametrize("url", ["s3://b/a//*.csv", "gs://b/a.csv", "abfs://c@d.example/a.csv?sig=1"])
def test_an_address_is_not_taken_for_a_relative_path(path, url):
    path.write_text(TASK.replace("vendor.csv", url))
    assert read_task(path).sources[0].source().data == url


def test_the_demo_helps_leaves_nothing_behind_and_can_be_written_out(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["loop", "--demo"]) == 0
    lines = [line.replace(",", "").split() for line in capsys.readouterr().out.splitlines()]
    test_losses = [
        float(line[4]) for line in lines if len(line) == 9 and line[0].isdigit() and line[1].isdigit()
    ]
    assert len(test_losses) == 4
    assert test_losses[-1] < test_losses[0]
    assert not list(tmp_path.iterdir())
    assert main(["loop", "--demo", "--write-task", "mine"]) == 0
    with Loop("mine/task.toml") as loop:
        assert loop.next_step == "train"
    assert main(["loop", "--demo", "--write-task", "mine"]) == 2
    assert main(["loop"]) == 2


def test_a_database_in_memory_is_no_file_beside_the_task(tmp_path):
    (path := tmp_path / "task.toml").write_text('database = ":memory:"' + TASK)
    assert str(read_task(path).database) == ":memory:"


def test_a_task_file_in_another_encoding_is_told_how_to_be_saved(tmp_path):
    (path := tmp_path / "task.toml").write_text(TASK, "utf-16")
    with pytest.raises(sqlslice.OptionError, match="Save it as UTF-8"):
        read_task(path)
