"""A result as a notebook receives it."""

import pytest

jupyter = pytest.importorskip("jupyter_client.manager")

CELL = """
import polars as pl, sqlslice
rows = pl.DataFrame({"shop": ["<b>a  b</b>", "c", "d", "e"] * 100, "error": [1.0, 0.0, 0.1, 0.0] * 100})
sqlslice.find(rows, error="error")
"""


def test_a_kernel_sends_the_result_as_html_and_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    messages = []
    with jupyter.run_kernel() as kernel:
        reply = kernel.execute_interactive(CELL, output_hook=messages.append, timeout=120)
    assert reply["content"]["status"] == "ok", reply["content"].get("traceback")
    [shown] = [message["content"]["data"] for message in messages if message["msg_type"] == "execute_result"]
    assert "&lt;b&gt;a  b&lt;/b&gt;" in shown["text/html"]
    assert "<script" not in shown["text/html"]
    assert "shop = '<b>a  b</b>'" in shown["text/plain"]
