import numpy as np
import pytest
import tensorflow_datasets as tfds

from adanet_keras.errors import InputError


class AdanetShapes(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "picture": tfds.features.Image(),
            "icon": tfds.features.Image(shape=(8, 8, 1)),
            "caption": tfds.features.Text(),
            "meta": {"size": np.float32, "tags": tfds.features.Sequence(np.int32)},
            "shape": tfds.features.ClassLabel(names=["round", "flat"]),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("picture", "shape"),
        )

    def _split_generators(self, manager):
        return {"train": self._generate_examples(12), "test": self._generate_examples(4)}

    def _generate_examples(self, count):
        for i in range(count):
            yield (
                i,
                {
                    "picture": np.full((8 + i % 3, 9, 3), 200 * (i % 2), np.uint8),
                    "icon": np.full((8, 8, 1), i, np.uint8),
                    "caption": f"the shape with number {i}",
                    "meta": {"size": i / 4, "tags": list(range(i))},
                    "shape": i % 2,
                },
            )


class AdanetUnreachable(AdanetShapes):
    def _split_generators(self, manager):
        raise ConnectionError("no route")


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    # TFDS otherwise asks its cloud bucket for a prepared copy.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        yield str(tmp_path_factory.mktemp("tfds"))


def test_a_large_split_is_streamed(data_dir, train, monkeypatch):
    monkeypatch.setattr("adanet_keras.data.sources.datasets._BATCH", 2)
    monkeypatch.setattr("adanet_keras.data.sources.datasets._BLOCK_BYTES", 1)
    data = train("tfds:adanet_shapes", None, tfds_data_dir=data_dir, hold=1500)
    parts = [data.examples, *data.remainder.read()]
    pictures = np.concatenate([part.features["picture"] for part in parts])
    classes = data.schema.targets[0].decode(np.concatenate([part.labels[:, 0] for part in parts]))
    assert len(parts) > 2 and len(pictures) == 12
    assert classes.tolist() == np.where(pictures[:, 0, 0, 0] == 200, "flat", "round").tolist()


def test_supervised_keys_give_the_input_and_the_label(data_dir, train, read):
    data = train("tfds:adanet_shapes", None, tfds_data_dir=data_dir)
    (target,), pictures = data.schema.targets, data.examples.features["picture"]
    assert list(data.examples.features) == ["picture"] and pictures.shape == (12, 9, 9, 3)
    expected = np.where(pictures[:, 0, 0, 0] == 200, "flat", "round")
    assert target.decode(data.examples.labels[:, 0]).tolist() == expected.tolist()
    assert len(read("tfds:adanet_shapes", data, labelled=True, tfds_data_dir=data_dir)) == 4


def test_a_named_label_and_a_split(data_dir, train):
    data = train("tfds:adanet_shapes", "meta/size", tfds_data_dir=data_dir, tfds_split="train[:8]")
    kinds = {column.name: column.kind for column in data.schema.columns}
    assert kinds == {"picture": "image", "icon": "image", "caption": "text", "shape": "category"}
    assert len(data.examples) == 8 and "'meta.tags'" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("name", "split", "message"),
    [
        ("adanet_nothing", None, "must name a TFDS data set"),
        ("adanet_shapes", "dev", "--tfds_split.*'train', 'test'"),
        ("adanet_unreachable", None, "downloaded.*no route"),
    ],
)
def test_a_fault_is_explained(name, split, message, data_dir, train):
    with pytest.raises(InputError, match=message):
        train(f"tfds:{name}", None, tfds_data_dir=data_dir, tfds_split=split)
