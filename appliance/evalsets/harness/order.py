"""What a pull asks for, with its folders spelled out as files."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from pydantic import Field

from appliance.evalsets.readers.source import MAX_BYTES
from appliance.schema.base import Frozen, Name
from appliance.schema.errors import BadInput
from appliance.settings import expanded

MAX_ENTRIES = 10_000
FORMATS = (".jsonl", ".json", ".csv", ".tsv", ".parquet")

_SPLITS = {"test": "test", "train": "train", "dev": "dev"} | dict.fromkeys(
    ("val", "valid", "validation"), "validation"
)


class LocalFile(Frozen):
    path: Path
    split: str
    """As the user gave it."""
    in_folder: bool = False

    @property
    def format(self) -> str:
        return _format(self.path)

    @property
    def named_split(self) -> str | None:
        """The split in the file's name or its folder's, as in `marketing_dev.csv` and `dev/marketing.csv`."""
        words = (*reversed(self._words), self.path.parent.name.lower())
        return next((_SPLITS[word] for word in words if word in _SPLITS), None)

    @property
    def subject(self) -> str:
        """The rest of the file's name: "marketing" for `marketing_dev.csv`, and nothing for `dev.csv`."""
        return "_".join(word for word in self._words if word not in _SPLITS)

    @property
    def _words(self) -> list[str]:
        stem = self.path.name.lower().removesuffix(".gz").removesuffix(self.format)
        return words(re.sub(r"-\d+-of-\d+.*", "", stem))


class Order(Frozen):
    task: str = Field(min_length=1, max_length=200)
    name: Name
    version: Name | None = None
    num_fewshot: int | None = Field(default=None, ge=0, le=64)
    files: tuple[LocalFile, ...] = ()
    """Empty for the hub."""


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def list_files(data_files: Mapping[str, Sequence[str]]) -> list[LocalFile]:
    """Every file that the paths name, each once per split."""
    files: list[LocalFile] = []
    for split, paths in sorted(data_files.items()):
        if not paths:
            raise BadInput(f'The data files name no path for the split "{split}". Give one.')
        for path in (expanded(text).absolute() for text in paths):
            if path.is_dir():
                files += (LocalFile(path=each, split=split, in_folder=True) for each in _inside(path))
            elif not path.is_file():
                raise BadInput(f"There is no file or folder {path}. Check the path.")
            elif _format(path) not in FORMATS:
                raise BadInput(
                    f"{path} is of no known format. Give a file that ends in {', '.join(FORMATS)}."
                )
            else:
                files.append(LocalFile(path=path, split=split))
    files = list(dict.fromkeys(files))
    for file in files:
        if re.search("[\ud800-\udfff]", str(file.path)):
            raise BadInput(f"The name {file.path.as_posix()!a} is not UTF-8. Rename the file.")
    if sum(file.path.stat().st_size for file in files) > MAX_BYTES:
        raise BadInput(f"The data files pass {MAX_BYTES >> 20} MiB, the limit for one pull. Give fewer.")
    return files


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _inside(folder: Path) -> list[Path]:
    entries = list(islice(folder.rglob("*"), MAX_ENTRIES + 1))
    if len(entries) > MAX_ENTRIES:
        raise BadInput(f"{folder} holds more than {MAX_ENTRIES:,} entries. Give the data set's own folder.")
    shown = (path for path in entries if not any(part[0] == "." for part in path.relative_to(folder).parts))
    files = sorted(path for path in shown if _format(path) in FORMATS and path.is_file())
    if not files:
        raise BadInput(f"{folder} holds no file that ends in {', '.join(FORMATS)}. Check the path.")
    return files
