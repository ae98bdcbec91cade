import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


def test_the_wheel_holds_both_packages_whole_and_works_outside_the_checkout(
    tmp_path, visaged, faces, monkeypatch
):
    site = tmp_path / "site"
    install = ["pip", "install", "--quiet", "--no-deps", "--target", site, ROOT]
    subprocess.run([sys.executable, "-m", *install], check=True)
    for source in (ROOT / "daemon" / "visaged", ROOT / "plugins" / "visaged_plugins"):
        assert files_under(site / source.name) == files_under(source)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site))
    visaged("enroll", "s0", faces[0][0])
    assert [face["person"]["name"] for face in visaged.json("check", faces[0][1])] == ["s0"]
