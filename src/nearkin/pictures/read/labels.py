"""Finds the label of each picture in a folder: from labels.csv, its subfolder or its name."""

import io
import posixpath
import re
import unicodedata
from itertools import product

from nearkin.data import Array, fold
from nearkin.errors import NearkinError
from nearkin.io.archive import Folder
from nearkin.io.stream import Stream

LIST_NAME = "labels.csv"
LIST_SPELLINGS = (LIST_NAME, "Labels.csv", "LABELS.csv", "labels.CSV", "Labels.CSV", "LABELS.CSV")
FILE_COLUMNS = ("file", "filename", "file_name", "path", "image", "img", "picture", "name", "id")
LABEL_COLUMNS = ("label", "class", "target", "digit")
_SPLIT = re.compile(
    r"(.*[_ -])?(train(ing)?|test(ing)?|val(id|idation)?)([_ -].*|digits|set)?", re.I
)
_NAMED = re.compile(r"([^_]+)_.*|([0-9])(?:[- (].*)?", re.S)
# What cameras and editors put before the underscore is no label.
_NOT_A_LABEL = re.compile(
    r"img|image|dsc[a-z]?|pxl|photo|pic(ture)?|scan|screenshot.*|untitled|digit|[0-9-]{6,}", re.I
)


def find_labels(folder: Folder, names: list[str], single: bool) -> tuple[dict[str, str], str]:
    """The label of each picture that has one, and a note on where the labels came from."""
    root = posixpath.commonpath([posixpath.dirname(name) for name in names])
    for above, spelling in product((root, posixpath.dirname(root), ""), LIST_SPELLINGS):
        if (listing := posixpath.join(above, spelling)) in folder:
            if listed := _from_list(folder, listing, names, single):
                return listed, f"Labels are from {listing}."
            break
    places = {name: name.removeprefix(root).lstrip("/").split("/")[:-1] for name in names}
    tops = sorted({place[0] for place in places.values() if place})
    if len(splits := [top for top in tops if _SPLIT.fullmatch(top)]) > 1:
        choices = " or ".join(folder.where(posixpath.join(root, top)) for top in splits)
        raise NearkinError(
            f"{folder.path}: holds several sets of pictures.\nName the one to read: {choices}"
        )
    by_name = {name: _from_name(name) for name in names}
    if tops:
        labels, note = _from_subfolders(folder, places, by_name)
    elif re.fullmatch("[0-9]", home := posixpath.basename(root) or folder.path.name):
        labels, note = dict.fromkeys(names, home), "The label is the name of the folder."
    else:
        labels, note = by_name, "Labels are the starts of the file names."
    if unlabelled := [name for name, label in labels.items() if not label]:
        raise NearkinError(
            f"{folder.where(unlabelled[0])}: has no label"
            + (f", like {len(unlabelled) - 1:,} more" if len(unlabelled) > 1 else "")
            + ".\nStart each file's name with its label (7_anything.png), put it in a subfolder "
            f"named for its label, or list the columns file and label in {LIST_NAME}."
        )
    return labels, note


def label_array(labels: list[str]) -> tuple[Array, list[str]]:
    """int64 where every label is a plain integer, else text; and notes on merged spellings."""
    from nearkin.tables.labels import match_labels

    y = match_labels(labels, ())
    merged = {pair for pair in zip(labels, map(str, y.tolist()), strict=True) if pair[0] != pair[1]}
    return y, [f'The label "{written}" is taken as "{taken}".' for written, taken in sorted(merged)]


def _from_name(name: str) -> str:
    match = _NAMED.fullmatch(posixpath.splitext(posixpath.basename(name))[0])
    label = "".join(match.groups("")).strip() if match else ""
    return "" if _NOT_A_LABEL.fullmatch(label) else label


def _from_subfolders(
    folder: Folder, places: dict[str, list[str]], by_name: dict[str, str]
) -> tuple[dict[str, str], str]:
    """The first subfolder is the label. Where a digit elsewhere says otherwise, nothing is guessed.

    In anna/7_1.png and anna/7/1.png the class may be the writer or the digit.
    """
    labels = {name: place[0] if place else by_name[name] for name, place in places.items()}
    inner = {name: place[-1] if len(place) > 1 else by_name[name] for name, place in places.items()}
    if (
        len(set(inner.values())) > 1
        and not _are_counters(labels)
        and all(re.fullmatch("[0-9]", label) for label in inner.values())
        and not all(label.isdigit() for label in labels.values())
        and len({(labels[name], inner[name]) for name in places}) > len(set(labels.values()))
    ):
        name = next(name for name in places if labels[name] != inner[name])
        raise NearkinError(
            f'{folder.where(name)}: its label could be "{labels[name]}" or "{inner[name]}".\n'
            f"Pass one subfolder, or list the columns file and label in {LIST_NAME}."
        )
    return labels, "Labels are the names of the subfolders."


def _are_counters(labels: dict[str, str]) -> bool:
    """Whether names such as cat/0.png only number the pictures of each folder.

    They may be digits if every folder has the same ones: all ten, or some that are no count.
    """
    stems: dict[str, set[str]] = {}
    for name, label in labels.items():
        stems.setdefault(label, set()).add(posixpath.splitext(name.rpartition(f"{label}/")[2])[0])
    first, *others = stems.values()
    if not all(stem.isdecimal() for own in stems.values() for stem in own):
        return False
    numbers = set(map(int, first))
    counted = min(numbers) <= 1 and max(numbers) - min(numbers) < len(numbers) < 10
    return counted or any(own != first for own in others)


def _from_list(folder: Folder, listing: str, names: list[str], single: bool) -> dict[str, str]:
    """Labels from labels.csv, which may name a picture by path or, if that is unique, by name."""
    where, base = folder.where(listing), posixpath.dirname(listing)
    paths = {name.removeprefix(base).lstrip("/"): name for name in names}
    short: dict[str, list[str]] = {}
    for path, name in paths.items():
        file = posixpath.basename(path)
        for form in set(map(_loose, (path, file, posixpath.splitext(file)[0]))):
            short.setdefault(form, []).append(name)
    labels: dict[str, str] = {}
    for line, file, label in _list_rows(folder, listing):
        path = posixpath.normpath(file.replace("\\", "/"))
        matches = [paths[path]] if path in paths else short.get(_loose(path), [])
        if not matches and single:
            continue
        if len(matches) != 1:
            problem = "could be several pictures" if matches else "is not among the pictures"
            raise NearkinError(
                f'{where}, line {line}: "{file}" {problem}.\n'
                f"Give its path from the folder of {LIST_NAME}, or remove the line."
            )
        if label and labels.setdefault(matches[0], label) != label:
            raise NearkinError(
                f'{where}, line {line}: "{file}" already has the label "{labels[matches[0]]}".\n'
                "Remove one of the two lines."
            )
    if not labels and not single:
        raise NearkinError(f"{where}: labels no picture.\nGive it the columns file and label.")
    return labels


def _loose(path: str) -> str:
    """A path in one case, and with accents composed, which macOS stores apart."""
    return unicodedata.normalize("NFC", path).lower()


def _list_rows(folder: Folder, listing: str) -> list[tuple[int, str, str]]:
    """The line number, file and label of each row."""
    from nearkin.io.formats.delimited import read_ragged
    from nearkin.io.input import Input

    where, data = folder.where(listing), folder.read(listing)
    try:
        file = Input(Stream(io.BytesIO(data), where, None))
        found = read_ragged(file, ",;\t") if data.strip() else []
    except NearkinError as error:
        if not error.options:
            raise
        # The options for reading a table do not reach this list.
        raise NearkinError(str(error).partition("\n")[0], "\nSave it as CSV in UTF-8.") from None
    rows = [(line, [cell.strip() for cell in row]) for line, row in found]
    if not rows:
        return []
    file_at, label_at, headed = _list_columns(rows[0][1], where)
    rows = rows[headed:]
    for line, row in rows:
        if len(row) <= max(file_at, label_at):
            raise NearkinError(f"{where}, line {line}: needs a file and a label.\nAdd the cell.")
    return [(line, row[file_at], row[label_at]) for line, row in rows]


def _list_columns(first_row: list[str], where: str) -> tuple[int, int, bool]:
    """The places of the file and the label, and whether the first row is a header."""
    header = [fold(cell) for cell in first_row]
    named = [
        next((header.index(name) for name in names if name in header), None)
        for names in (FILE_COLUMNS, LABEL_COLUMNS)
    ]
    # A column with no name, such as the index that pandas writes, is neither.
    others = [at for at, name in enumerate(header) if name and at not in named]
    if named != [None, None] and 0 < named.count(None) < len(others):
        wanted = "file" if named[0] is None else "label"
        raise NearkinError(
            f'{where}: several columns could hold the {wanted}.\nCall the right one "{wanted}".'
        )
    spare = iter(others + [at for at in (0, 1) if at not in named + others])
    file_at, label_at = (next(spare) if at is None else at for at in named)
    return file_at, label_at, named != [None, None]
