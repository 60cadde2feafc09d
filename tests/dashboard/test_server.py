from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import pytest

import sqlslice
from sqlslice.cli import main
from sqlslice.dashboard import Dashboard

TOKEN = "a+token/for&this%20test="


def ask(url, path="/_dash-layout", method="GET", **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers={name.replace("_", "-"): v for name, v in headers.items()})
        response = connection.getresponse()
        response.read()
        return response
    finally:
        connection.close()


def cookie_from(url, query):
    cookie = ask(url, f"/?{query}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    return cookie.partition(";")[0]


def test_only_the_dashboards_own_page_is_answered(task, serving):
    with serving(task) as url:
        assert url.startswith("http://127.0.0.1:")
        address = urlsplit(url)
        assert ask(url).status == 401
        cookie = cookie_from(url, address.query)
        assert ask(url, Origin=f"http://{address.netloc}", Cookie=cookie).status == 200
        assert ask(url, f"/?{address.query}", Host=f"localhost:{address.port}").status == 303
        assert "frame-ancestors 'none'" in ask(url, "/").headers["Content-Security-Policy"]
        for headers in (
            {"Host": "other.example"},
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "cross-site"},
        ):
            assert ask(url, Cookie=cookie, **headers).status == 403
            assert ask(url, "/_dash-update-component", "POST", Cookie=cookie, **headers).status == 403


def test_a_token_opens_the_dashboard_and_nothing_else_does(task, serving):
    with serving(task, token=TOKEN) as url:
        assert ask(url).status == ask(url, "/?token=wrong").status == 401
        for spelling in (TOKEN, quote(TOKEN, safe="")):
            assert ask(url, Cookie=cookie_from(url, f"token={spelling}")).status == 200


def test_an_empty_token_is_refused_before_anything_is_opened(task, monkeypatch, capsys):
    with pytest.raises(sqlslice.OptionError, match="too short"):
        Dashboard(task, token="")
    assert not task.database.exists()
    monkeypatch.setenv("SQLSLICE_TOKEN", "")
    assert main(["dashboard", "task.toml"]) == 2
    assert "too short" in capsys.readouterr().err


def test_a_port_in_use_is_named(task, serving, tmp_path):
    with serving(task) as url, pytest.raises(sqlslice.OptionError, match="another port"):
        Dashboard(task, tmp_path / "other.duckdb", port=urlsplit(url).port)


def test_the_command_refuses_what_is_no_database(tmp_path, capsys):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    sqlslice.connect(tmp_path / "empty.duckdb").close()
    for name, message in (
        ("none.duckdb", "not exist"),
        ("rows.csv", "not a DuckDB"),
        ("empty.duckdb", "no data"),
    ):
        assert main(["dashboard", str(tmp_path / name)]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "none.duckdb").exists()


def test_a_source_that_is_no_task_and_no_path():
    with pytest.raises(sqlslice.OptionError, match="is a dict"):
        Dashboard({"target": "y"})
