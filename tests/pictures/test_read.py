import gzip
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from made_up_photos import encoded
from PIL import Image

from nearkin.data import Schema
from nearkin.errors import NearkinError
from nearkin.io import archive
from nearkin.pictures.read.sources import decode_picture, is_pictures, read_pictures
from nearkin.reading import read_rows

BITS = np.tril(np.ones((8, 8), np.uint8))
PICTURE = BITS * 255
PNG = encoded(Image.fromarray(PICTURE))
BITMAP = "".join("".join(map(str, row)) + "\n" for row in BITS).encode()
STACK = np.stack([PICTURE, PICTURE.T, ~PICTURE])


def idx(array):
    return struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


@pytest.fixture(params=["folder", "zip", "folder in a zip"])
def source(request, tmp_path):
    """Makes a folder of files in each of the forms that must read alike."""

    def make(files):
        folder = write(tmp_path / "all" / "mine", files)
        if request.param == "folder":
            return folder
        if request.param == "zip":
            return shutil.make_archive(tmp_path / "set", "zip", folder)
        return shutil.make_archive(tmp_path / "set", "zip", folder.parent) + "/mine"

    return make


def labels(source):
    assert is_pictures(source)
    data = read_pictures(source, labelled=True)
    return dict(zip(data.ids.tolist(), data.y.tolist(), strict=True))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {"2_a.png": 2, "7.png": 7, "10_b.PNG": 10}),
        ({}, {"007_a.png": "007", "7_b.png": "7"}),
        ({}, {"cat/1_x.png": "cat", "dog/IMG_2.png": "dog"}),
        ({}, {"set/3/0_a.png": 3, "set/4/0_b.png": 4}),
        ({}, {"cat_1.png": "cat", "cat_2.png": "cat", "Cat_3.png": "cat", "NA_1.png": "NA"}),
        ({}, {"wrapper/3_a.png": 3, "wrapper/4_a.png": 4}),
        ({"labels.csv": b"label;file\r\n5;1_a.png\r\n6;b\r\n"}, {"1_a.png": 5, "in/b.png": 6}),
        ({"labels.csv": b"in\\a.png,x\nb.png, y\n"}, {"b.png": "y", "in/a.png": "x"}),
        ({"labels.csv": "file,label\na.png,七\n".encode("utf-16")}, {"a.png": "七"}),
    ],
)
def test_labels_come_from_a_list_a_subfolder_or_the_name(source, files, expected):
    found = labels(source(dict.fromkeys(expected, PNG) | files))
    assert list(found.items()) == list(expected.items())


def test_hidden_files_are_skipped_and_other_files_are_noted(source):
    junk = dict.fromkeys([".DS_Store", "._1_a.txt", "__MACOSX/1_a.txt", ".git/2_b.png"], b"x")
    data = read_pictures(source({"1_a.txt": BITMAP, "README.txt": b"Hi"} | junk), labelled=False)
    assert data.ids.tolist() == ["1_a.txt"]
    assert data.y is None
    assert data.notes == ("Skipped, as not pictures: README.txt.",)
    np.testing.assert_array_equal(data.rows, [PICTURE])


def test_pictures_that_the_list_leaves_out_are_counted(source):
    data = read_pictures(
        source({"a.png": PNG, "b.png": PNG, "labels.csv": b"file,label\na.png,1\n"}), labelled=True
    )
    assert len(data) == 1
    assert "b.png" in data.notes[-1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"IMG_0001.png": PNG}, "IMG_0001.png: has no label"),
        ({"20260101_120000.png": PNG}, "has no label"),
        ({"1_a.png": PNG, "2_a.png": PNG[:50]}, "2_a.png: the picture is damaged"),
        ({"1_a.png": PNG, "2_a.png": b""}, "2_a.png: the file is empty"),
        ({"1_a.heic": b"....ftypheic"}, "1_a.heic: is not a picture"),
        ({"1_a.txt": BITMAP, "2_a.txt": b"hello"}, "2_a.txt, line 1"),
        ({"1_a.txt": BITMAP.replace(b"11100000", b"1110")}, "line 3: .* 4 characters"),
        ({"1_a.txt": BITMAP[:45]}, "ends after 5 lines"),
        ({"train/1_a.png": PNG, "test/1_a.png": PNG}, "test or .*train"),
        ({"anna/1_a.png": PNG, "anna/2_a.png": PNG, "bo/1_a.png": PNG}, '"anna" or "1"'),
        ({"a.png": PNG, "labels.csv": b"file,label\nb.png,1\n"}, 'line 2: "b.png" is not among'),
        ({"a.png": PNG, "labels.csv": b"a.png,1\na.png,2\n"}, "line 2: .* already has"),
        ({"t-images-idx3-ubyte": idx(STACK)}, "Name the one to read"),
    ],
)
def test_a_fault_is_named_with_its_file(source, files, message):
    with pytest.raises(NearkinError, match=message):
        labels(source(files))


def test_one_file_is_read_on_disk_or_in_a_zip(source):
    root = source({"3/x.png": PNG, "4_b.txt": BITMAP})
    assert labels(f"{root}/3/x.png") == {"x.png": 3}
    assert labels(f"{root}/4_b.txt") == {"4_b.txt": 4}


def test_a_wrong_path_in_a_zip_lists_what_is_there(tmp_path):
    packed = shutil.make_archive(
        tmp_path / "set", "zip", write(tmp_path / "in", {"a/1_a.png": PNG})
    )
    with pytest.raises(NearkinError, match="Name one of: a"):
        labels(f"{packed}/b")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "LA", "I;16"])
def test_every_colour_mode_gives_the_same_pixels(mode):
    image = Image.fromarray(PICTURE.astype(np.uint16) * 257 if mode == "I;16" else PICTURE)
    np.testing.assert_array_equal(decode_picture(encoded(image.convert(mode)), "x"), PICTURE)


@pytest.mark.parametrize("form", ["BMP", "WEBP", "JPEG", "GIF", "TIFF"])
def test_every_format_is_known_by_its_content(form):
    data = (
        encoded(Image.fromarray(PICTURE), form, quality=100, lossless=True)
        if form != "TIFF"
        else encoded(Image.fromarray(PICTURE), form)
    )
    np.testing.assert_allclose(decode_picture(data, "x.png").astype(int), PICTURE, atol=2)


@pytest.mark.parametrize("end", [b"\r\n", b"\r", b" \n"])
def test_a_text_bitmap_may_end_its_lines_in_any_way(end):
    data = b"\xef\xbb\xbf" + BITMAP.replace(b"\n", end) + end
    np.testing.assert_array_equal(decode_picture(data, "x.txt"), PICTURE)


def test_a_large_photo_is_turned_upright_and_reduced():
    image, exif = Image.new("L", (2400, 1600)), Image.Exif()
    image.paste(255, (0, 0, 1200, 1600))
    exif[0x0112] = 6  # The left side is the top.
    picture = decode_picture(encoded(image, "JPEG", exif=exif), "x.jpg")
    assert picture.shape == (1200, 800)
    assert picture[:500].min() > 250 > 5 > picture[700:].max()


@pytest.mark.parametrize("pack", [False, True])
def test_idx_finds_the_labels_beside_it(tmp_path, pack):
    files = {"t-images-idx3-ubyte": idx(STACK), "t-labels-idx1-ubyte": idx(np.uint8([5, 0, 4]))}
    if pack:
        files = {f"{name}.gz": gzip.compress(data) for name, data in files.items()}
    images, beside = (write(tmp_path, files) / name for name in files)
    assert labels(images) == {f"{images.name}#{n}": y for n, y in enumerate([5, 0, 4])}
    with pytest.raises(NearkinError, match="labels only"):
        labels(beside)
    beside.unlink()
    np.testing.assert_array_equal(read_pictures(images, labelled=False).rows, STACK)
    with pytest.raises(NearkinError, match="not beside it"):
        labels(images)
    images.write_bytes(images.read_bytes()[:-9])
    with pytest.raises(NearkinError, match="again"):
        labels(images)


def test_an_npz_with_two_parts_is_never_read_as_one_of_them(tmp_path):
    file = tmp_path / "set.npz"
    np.savez(file, X_train=STACK, y_train=[1, 2, 3], x_test=BITS[None], y_test=[9.0])
    with pytest.raises(NearkinError, match=r"train or .*test"):
        labels(file)
    assert list(labels(file / "train").values()) == [1, 2, 3]
    assert labels(file / "test") == {"set.npz/test#0": 9}
    np.testing.assert_array_equal(read_pictures(file / "test", labelled=False).rows, [PICTURE])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": STACK, "y": np.array([{}, {}, {}])}, "never loaded"),
        ({"X": STACK, "y": [1, 2]}, "there are 3 pictures"),
        ({"X": STACK, "y": ["a", " ", "b"]}, "#1: its label is empty"),
        ({"X": STACK}, "no labels"),
        ({"X": np.zeros((3, 5)), "y": [1, 2, 3]}, "does not hold pictures"),
        ({"a": STACK, "b": STACK}, "it holds a, b"),
    ],
)
def test_a_wrong_npz_is_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(NearkinError, match=message):
        labels(tmp_path / "set.npz")


def test_tables_and_missing_paths_are_not_pictures(tmp_path):
    files = {"t.csv": b"a,b\n1,0\n", "t.txt": b"1\t0\n", "t.gz": gzip.compress(b"a,b\n")}
    write(tmp_path, files | {"parts/0.parquet": b"PAR1", "parts/plot.png": PNG})
    for name in (*files, "parts", "missing.png", "t.csv/inside", "x" * 5000):
        assert not is_pictures(tmp_path / name)
    assert not is_pictures("-")


def test_an_empty_zip_is_said_to_hold_no_pictures(tmp_path):
    zipfile.ZipFile(tmp_path / "empty.zip", "w").close()
    with pytest.raises(NearkinError, match="holds no pictures"):
        read_rows(tmp_path / "empty.zip", Schema(pictures=True))


def test_telling_pictures_from_tables_loads_no_heavy_library(tmp_path):
    code = (
        "import sys; from nearkin.pictures.read.sources import is_pictures;"
        "assert is_pictures(sys.argv[1]);"
        "assert not {'PIL', 'scipy', 'numba', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, write(tmp_path, {"1_a.png": PNG})], check=True)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    data = PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]
    with pytest.raises(NearkinError, match="limit of 120 megapixels"):
        decode_picture(data, "x.png")


@pytest.mark.parametrize("name", ["set.zip", "set.npz", "t-images-idx3-ubyte.gz"])
def test_a_file_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archive, "ALWAYS_ALLOWED_BYTES", archive.MIB)
    zeros = np.zeros((2, 1024, 1024), np.uint8)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(idx(zeros)))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as packed:
            packed.writestr("1_a.png", zeros.tobytes())
    with pytest.raises(NearkinError, match="expands past 1 MiB"):
        labels(tmp_path / name)


def test_a_damaged_zip_is_named(tmp_path):
    with pytest.raises(NearkinError, match=r"set\.zip: is damaged"):
        labels(write(tmp_path, {"set.zip": b"PK\3\4 and no more"}) / "set.zip")


@pytest.mark.parametrize(
    "names", ["cat/0 cat/1 dog/0", "cat/1 cat/2 dog/1 dog/2", "cat/3 cat/7 dog/1 dog/4"]
)
def test_pictures_that_are_only_numbered_take_their_folders_as_labels(tmp_path, names):
    write(tmp_path, {f"{name}.png": PNG for name in names.split()})
    assert read_pictures(tmp_path, labelled=True).y.tolist() == [n[:3] for n in names.split()]
