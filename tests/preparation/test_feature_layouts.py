import os
import pickle
import zipfile

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import RunsCode, image_arrays, tsv_line, write_json, write_lines
from vqaood.datasets.store import FeatureStore
from vqaood.errors import UserError
from vqaood.preparation.features.importing import import_features
from vqaood.structures.questions import Column

SIZE = np.array([640, 480, 640, 480])
FIXED = {42: image_arrays(0), 7: image_arrays(1)}
ADAPTIVE = {42: image_arrays(0, regions=2), 7: image_arrays(1, regions=4)}


def zipped_shards(folder, images):
    with zipfile.ZipFile(folder / "trainval.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "not features")
        archive.writestr("__MACOSX/._all.tsv.0", "not features")
        for number, (name, arrays) in enumerate(images.items()):
            archive.writestr(f"trainval/all.tsv.{number}", tsv_line(name, arrays, "bottom-up"))
    return [folder / "trainval.zip"]


def xggm_hdf5(folder, images):
    for split, names in (("train", list(images)), ("test", [7])):
        with h5py.File(folder / f"{split}_obj36.h5", "w") as file:
            for name in names:
                for theirs, ours in dict(
                    features="features", boxes="boxes", objects_id="object_ids", attrs_id="attribute_ids"
                ).items():
                    file[f"{name}/{theirs}"] = images[name][ours]
        write_json(folder / f"{split}_obj36_info.json", [{"img_id": n, "img_h": 480, "img_w": 640} for n in names])
    return sorted(folder.glob("*.h5"))


def array_hdf5(folder, images, flat=False):
    join = np.concatenate if flat else np.stack
    with h5py.File(folder / "train36.hdf5", "w") as file:
        file["image_features"] = join([arrays["features"] for arrays in images.values()])
        file["spatial_features"] = join(
            [np.pad(arrays["boxes"] / SIZE, ((0, 0), (0, 2))) for arrays in images.values()]
        )
        if flat:
            file["pos_boxes"] = [[0, 2], [2, 6]]
    (folder / "train36_imgid2idx.pkl").write_bytes(pickle.dumps({name: row for row, name in enumerate(images)}, 2))
    return [folder / "train36.hdf5"]


def ban_hdf5(folder, images):
    (path,) = array_hdf5(folder, images, flat=True)
    (folder / "train36_imgid2idx.pkl").unlink()
    return [path, write_json(folder / "another_name.json", {name: row for row, name in enumerate(images)})]


def gqa_hdf5(folder, images):
    index = {}
    for number, (name, arrays) in enumerate(images.items()):
        count = len(arrays["boxes"])
        with h5py.File(folder / f"gqa_objects_{number}.h5", "w") as file:
            for theirs, ours in (("features", "features"), ("bboxes", "boxes")):
                file[theirs] = np.pad(arrays[ours], ((0, 100 - count), (0, 0)))[None]
        index[name] = {"file": number, "idx": 0, "objectsNum": count, "width": 640, "height": 480}
    write_json(folder / "gqa_objects_info.json", index)
    return sorted(folder.glob("*.h5"))


def openvqa(folder, images):
    first, second = images.values()
    np.savez(
        folder / "COCO_val2014_000000000042.jpg.npz",
        x=first["features"].T,
        bbox=first["boxes"],
        image_w=640,
        image_h=480,
    )
    np.savez(folder / "7.npz", x=second["features"], bbox=second["boxes"], width=640, height=480)
    return [folder]


def rubi(folder, images):
    for name, arrays in images.items():
        tensors = {"pooled_feat": torch.tensor(arrays["features"]), "norm_rois": torch.tensor(arrays["boxes"] / SIZE)}
        torch.save(tensors, folder / f"COCO_train2014_{name:012}.jpg.pth")
    return [folder]


def css(folder, images):
    for name, arrays in images.items():
        torch.save({"image_feature": torch.tensor(arrays["features"])}, folder / f"{name}.pth")
    return [folder]


@pytest.mark.parametrize(
    ("write", "images"),
    [(write, ADAPTIVE) for write in (zipped_shards, ban_hdf5, gqa_hdf5, openvqa)]
    + [(write, FIXED) for write in (xggm_hdf5, array_hdf5, rubi, css)],
)
def test_every_layout_gives_the_same_regions(tmp_path, write, images):
    import_features(write(tmp_path, images), tmp_path / "out" / "store.h5")
    store = FeatureStore(tmp_path / "out" / "store.h5")
    assert (len(store.image_ids), "boxes" in store.arrays) == (2, write is not css)
    assert ("object_ids" in store.arrays) == (write is xggm_hdf5)
    for row, arrays in zip(store.rows_of(Column.of(["42", "7"])), images.values(), strict=True):
        expected = arrays | {"features": arrays["features"].astype(np.float16), "boxes": arrays["boxes"] / SIZE}
        for name, stored in store.arrays.items():
            np.testing.assert_allclose(stored[row, : store.region_counts[row]], expected[name], atol=1e-6)


def test_rows_that_a_conversion_never_filled_are_refused(tmp_path):
    paths = array_hdf5(tmp_path, FIXED | {7: FIXED[7] | {"features": np.zeros((3, 8))}})
    with pytest.raises(UserError, match="row 1, image '7': its features are all 0"):
        import_features(paths, tmp_path / "store.h5")


def test_a_wrong_or_missing_index_is_refused(tmp_path):
    paths = array_hdf5(tmp_path, FIXED)
    (tmp_path / "train36_imgid2idx.pkl").write_bytes(pickle.dumps({42: 0}))
    with pytest.raises(UserError, match="does not index"):
        import_features(paths, tmp_path / "store.h5")
    (tmp_path / "train36_imgid2idx.pkl").unlink()
    with pytest.raises(UserError, match="needs its index, train36_imgid2idx.pkl"):
        import_features(paths, tmp_path / "store.h5")


@pytest.mark.parametrize("write", [zipped_shards, xggm_hdf5, openvqa, rubi])
def test_cut_downloads_are_refused(tmp_path, write):
    paths = write(tmp_path, FIXED)
    victim = paths[0] if paths[0].is_file() else next(tmp_path.iterdir())
    os.truncate(victim, victim.stat().st_size // 2)
    with pytest.raises(UserError, match=f"{victim.name}.*(damaged|cut)"):
        import_features(paths, tmp_path / "store.h5")


@pytest.mark.parametrize("kind", ["pkl", "npz", "pth"])
def test_no_feature_file_can_run_code(tmp_path, kind):
    payload, paths = RunsCode(tmp_path / "ran"), [tmp_path / f"1.{kind}"]
    if kind == "npz":
        np.savez(paths[0], x=np.array([payload]), bbox=0, width=1, height=1)
    elif kind == "pth":
        torch.save({"image_feature": payload}, paths[0])
    else:
        paths = array_hdf5(tmp_path, FIXED)
        (tmp_path / "train36_imgid2idx.pkl").write_bytes(pickle.dumps(payload))
    with pytest.raises(UserError, match="plain values|arrays of numbers"):
        import_features(paths, tmp_path / "store.h5")
    assert not (tmp_path / "ran").exists()


def test_limits_are_stated(tmp_path):
    with pytest.raises(UserError, match="1,025 regions, and the limit is 1,024"):
        import_features([write_lines(tmp_path / "a.tsv", [tsv_line(1, image_arrays(0, 1025))])], tmp_path / "store.h5")
    os.truncate(write_lines(tmp_path / "b.tsv", []), 65 << 20)
    with pytest.raises(UserError, match="longer than the limit of 64 MB"):
        import_features([tmp_path / "b.tsv"], tmp_path / "store.h5")


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data(), st.sampled_from(["lxmert", "bottom-up"]))
def test_a_file_cut_anywhere_is_refused_or_loses_nothing(tmp_path_factory, data, layout):
    folder = tmp_path_factory.mktemp("cut")
    first, second = (tsv_line(name, arrays, layout) for name, arrays in FIXED.items())
    kept = data.draw(st.integers(1, len(second)))
    path = write_lines(folder / "in.tsv", [first, second[:kept]], end=data.draw(st.sampled_from(["\n", "\r\n"])))
    if kept < len(second):
        with pytest.raises(UserError, match="line 2"):
            import_features([path], folder / "store.h5")
        assert not (folder / "store.h5").exists()
    else:
        import_features([path], folder / "store.h5")
        assert FeatureStore(folder / "store.h5").image_ids == ["42", "7"]
