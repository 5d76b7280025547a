import gzip
import lzma

import h5py
import numpy as np
import pytest

from tests.helpers import image_arrays, tsv_line, write_lines
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.preparation.features.importing import import_features
from vqaood.structures.questions import Column

IMAGES = {name: image_arrays(seed) for seed, name in enumerate(["COCO_val2014_000000000042", "n54424", "54424"])}
LINES = [tsv_line(name, arrays) for name, arrays in IMAGES.items()]


def imported(tmp_path, lines, end="\n", **options):
    import_features([write_lines(tmp_path / "in.tsv", lines, end)], tmp_path / "store.h5", **options)
    return FeatureStore(tmp_path / "store.h5")


@pytest.mark.parametrize("layout", ["lxmert", "bottom-up"])
def test_both_layouts(tmp_path, layout):
    store = imported(tmp_path, [tsv_line(name, arrays, layout) for name, arrays in IMAGES.items()])
    assert store.rows_of(Column.of(["54424", "42", "n54424"])).tolist() == [2, 0, 1]
    assert ("object_ids" in store.arrays) == (layout == "lxmert")
    for row, arrays in enumerate(IMAGES.values()):
        np.testing.assert_array_equal(store.arrays["features"][row], arrays["features"].astype(np.float16))
        np.testing.assert_allclose(store.arrays["boxes"][row], arrays["boxes"] / (640, 480, 640, 480), atol=1e-6)
        for name in store.arrays.keys() - {"features", "boxes"}:
            np.testing.assert_array_equal(store.arrays[name][row], arrays[name])


def test_untidy_and_compressed_files_give_the_same_store(tmp_path):
    clean = imported(tmp_path, LINES).checksum
    wrapped = ["\t".join(f"b'{field}'" if len(field) > 12 else field for field in line.split("\t")) for line in LINES]
    assert imported(tmp_path, wrapped).checksum == clean
    assert imported(tmp_path, ["\ufeff" + LINES[0], "", *LINES, " "], end="\r\n").checksum == clean
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(LINES[0].encode()))
    (tmp_path / "b.tsv.xz").write_bytes(lzma.compress("\n".join(LINES[1:]).encode()))
    import_features([tmp_path / "a.tsv.gz", tmp_path / "b.tsv.xz"], tmp_path / "shards.h5")
    assert FeatureStore(tmp_path / "shards.h5").checksum == clean


def changed(**arrays):
    return tsv_line("7", image_arrays(7) | arrays)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (changed()[:-9], "cut short"),
        (changed()[:40], "tab-separated fields"),
        (changed(features=np.ones((3, 4))), "4 wide and not 8"),
        (changed(features=np.full((3, 8), np.nan)), "NaN"),
        (changed(features=np.full((3, 8), 7e4)), "float16's range"),
        (changed(object_ids=[0, 1, 1600]), "outside 0 to 1599"),
        (changed(boxes=np.full((3, 4), 900)), "boxes do not lie"),
        (tsv_line("7", image_arrays(7), "bottom-up"), "earlier images have"),
    ],
    ids=range(8),
)
def test_a_damaged_line_is_named_and_the_older_store_stays(tmp_path, line, message):
    before = imported(tmp_path, LINES).path.read_bytes()
    with pytest.raises(UserError, match=f"in.tsv, line 2, image '7': .*{message}"):
        imported(tmp_path, [LINES[0], line])
    assert (tmp_path / "store.h5").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.tsv", "store.h5"]


def test_a_repeated_id_must_have_equal_contents(tmp_path):
    with pytest.raises(UserError, match="came earlier with other contents"):
        imported(tmp_path, [changed(), changed(features=np.ones((3, 8)))])


def test_skipping_is_refused_if_it_would_keep_less_than_it_skips(tmp_path):
    with pytest.raises(UserError, match="1 usable images and 3 damaged"):
        imported(tmp_path, [tsv_line("7", image_arrays(7), "bottom-up"), *LINES], skip_damaged=True)


@pytest.mark.parametrize("damaged", [changed()[:-9], changed(features=np.ones((3, 4)))], ids=["cut", "halved"])
def test_skipping_keeps_the_good_copy_and_counts(tmp_path, damaged):
    path = write_lines(tmp_path / "in.tsv", [damaged, changed()])
    assert "Damaged entries skipped: 1" in import_features([path], tmp_path / "store.h5", skip_damaged=True)
    assert FeatureStore(tmp_path / "store.h5").arrays["features"].shape == (1, 3, 8)


def test_half_the_published_width_must_be_confirmed(tmp_path):
    lines = [tsv_line("7", image_arrays(0, width=1024))]
    with pytest.raises(UserError, match="--width 1024"):
        imported(tmp_path, lines)
    assert imported(tmp_path, lines, width=1024).width == 1024


def test_a_cut_archive_is_refused(tmp_path):
    (tmp_path / "in.tsv.gz").write_bytes(gzip.compress("\n".join(LINES).encode())[:-20])
    with pytest.raises(UserError, match="cannot be read to its end"):
        import_features([tmp_path / "in.tsv.gz"], tmp_path / "store.h5")


def test_unequal_counts_are_padded(tmp_path):
    store = imported(tmp_path, [tsv_line(n, image_arrays(n, regions=n), "bottom-up") for n in (2, 4)])
    assert store.region_counts.tolist() == [2, 4]
    assert store.arrays["features"][0, :2].all() and not store.arrays["features"][0, 2:].any()


def test_only_a_store_is_written_over(tmp_path):
    path = write_lines(tmp_path / "in.tsv", LINES)
    with pytest.raises(UserError, match="exists and is not a vqaood feature store"):
        import_features([path], path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with h5py.File(imported(tmp_path, LINES).path, "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(UserError, match="Upgrade vqaood"):
        FeatureStore(tmp_path / "store.h5")
