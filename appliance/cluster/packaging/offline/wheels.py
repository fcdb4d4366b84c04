"""The Python packages that a cluster and its admin host need, and an index of them."""

import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote

from packaging.utils import parse_sdist_filename, parse_wheel_filename

from appliance.schema.errors import ApplianceError
from appliance.system.assets import asset
from appliance.system.files import file_digest

# What both Debian 12 and 13 can load.
_PLATFORMS = ("manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(36, 4, -1)))


def gather(index: str | None, lock: str, python: str, into: Path, further: Sequence[str] = ()) -> None:
    """`lock` is a file of `playbooks/locks`, and `python` the version that is to run its packages."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", str(into)]
    command += ["--python-version", python, *(f"--platform={tag}" for tag in _PLATFORMS)]
    command += [f"--requirement={asset('playbooks') / 'locks' / lock}", *further]
    command += [f"--index-url={index}"] if index else []
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ApplianceError(
            f"pip failed. Check the network, and mirror.python_packages. It said:\n{done.stderr[-2000:]}"
        )


def write_index(wheels: Path, into: Path) -> None:
    """In devpi's layout, so that the mirror's rules are the same for both."""
    (into / "+f").mkdir(parents=True)
    links = defaultdict(list)
    for file in sorted(wheels.iterdir()):
        parse = parse_wheel_filename if file.suffix == ".whl" else parse_sdist_filename
        shutil.copyfile(file, into / "+f" / file.name)
        address = f"../../+f/{quote(file.name)}#sha256={file_digest(file)}"
        links[parse(file.name)[0]].append(f'<a href="{address}">{escape(file.name)}</a>\n')
    for project, lines in links.items():
        (into / "simple" / project).mkdir(parents=True)
        (into / "simple" / project / "index.html").write_text("<!DOCTYPE html>\n" + "".join(lines))
