"""Finding and installing tools, with scripts for the programs and a stand-in for the download."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from busloom.base import ToolError
from busloom.eda import conda, tools


def put_verilator(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "verilator").write_text(f"#!/bin/sh\necho Verilator {version} 2025-01-01\n")
    (folder / "verilator").chmod(0o755)


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    made = []

    async def download(spec, prefix, reason):
        made.append(reason)
        await asyncio.sleep(0.05)
        put_verilator(prefix / "bin", "5.050")

    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("BUSLOOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BUSLOOM_NO_DOWNLOAD", raising=False)
    monkeypatch.setattr(conda, "_install", download)
    return made


def test_a_new_enough_tool_on_path_is_used(downloads, tmp_path):
    put_verilator(tmp_path / "bin", "5.036")
    assert tools.require(tools.VERILATOR).path == tmp_path / "bin" / "verilator"
    assert downloads == []


def test_an_old_tool_is_passed_over_and_runs_at_once_download_once(downloads, tmp_path):
    put_verilator(tmp_path / "bin", "5.006")
    with ThreadPoolExecutor(3) as pool:
        assert {found.version for found in pool.map(tools.require, [tools.VERILATOR] * 3)} == {"5.050"}
    assert len(downloads) == 1
    assert "is version 5.006, and 5.036 or later is needed" in downloads[0]


def test_a_forbidden_download_says_what_to_install(downloads, monkeypatch):
    monkeypatch.setenv("BUSLOOM_NO_DOWNLOAD", "1")
    with pytest.raises(ToolError, match=r"put verilator 5\.036 or later on PATH"):
        tools.require(tools.VERILATOR)
    assert downloads == []


def test_half_an_install_is_never_used(downloads, monkeypatch):
    async def cut_short(spec, prefix, reason):
        put_verilator(prefix / "bin", "5.099")
        raise OSError("connection lost")

    with monkeypatch.context() as patch:
        patch.setattr(conda, "_install", cut_short)
        with pytest.raises(ToolError, match="connection lost"):
            tools.require(tools.VERILATOR)
    assert tools.find(tools.VERILATOR) is None
    assert tools.require(tools.VERILATOR).version == "5.050"


def test_verilator_runs_on_a_machine_without_perl(downloads, tmp_path):
    put_verilator(tmp_path / "bin", "5.040")
    (tmp_path / "bin" / "verilator").rename(tmp_path / "bin" / "verilator_bin")
    (tmp_path / "bin" / "verilator").write_text("#!/usr/bin/env perl\n")
    (tmp_path / "bin" / "verilator").chmod(0o755)
    assert tools.require(tools.VERILATOR).path.name == "verilator_bin"
    assert downloads == []
