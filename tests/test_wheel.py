"""The wheel holds all that the source does, and none of the labs' solutions."""

import shutil
import subprocess
import sys
import zipfile

from manual import ROOT

FOLDERS = ("app", "base", "eda", "examples", "models", "rtl", "tb")


def test_the_wheel_is_the_source_and_no_more(tmp_path):
    source = tmp_path / "source"
    for folder in (*FOLDERS, "busloom", "tests"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
    expected = {f"busloom/{path}" for path in files if path.parts[0] in FOLDERS}
    expected |= {str(path) for path in files if path.parts[0] == "busloom"}

    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == expected
    assert not [name for name in packed if "solution" in name]
