"""Fixtures for all tests."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

# The workers already fill the cores, and idle OpenMP and BLAS threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Short runs on few cores lose more to Java's optimising compiler than they gain.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, one worker runs all tests of the shared Spark session, so that it starts only once.

    The slow examples of the docs come early, so that no worker is left waiting at the end.
    """
    for item in items:
        if {"spark", "engine"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("spark"))
    items.sort(key=lambda item: item.path.name not in ("test_docs.py", "test_processes.py"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is installed, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("SQLSLICE_NO_SKIPS"):
        report.outcome = "failed"
    return report


def _postgres_programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    for initdb in [*on_path, *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]:
        if initdb.with_name("pg_ctl").exists():
            return initdb.parent
    pytest.skip("PostgreSQL's initdb and pg_ctl are neither on PATH nor in /usr/lib/postgresql/*/bin")


def _postgres_account():
    """The server refuses to run as root."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return None
    import pwd

    return "postgres" if "postgres" in {entry.pw_name for entry in pwd.getpwall()} else "nobody"


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """The URL, with its password, of a PostgreSQL server on loopback. Each xdist worker has its own."""
    programs, account, password = _postgres_programs(), _postgres_account(), secrets.token_hex(8)
    # Not tmp_path, which another account cannot enter.
    with tempfile.TemporaryDirectory(prefix="sqlslice-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=account, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(password)
        if account:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, account)
        run("initdb", "-Utester", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--locale=C", "--no-sync")
        port = _free_port()
        settings = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            yield f"postgresql://tester:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
