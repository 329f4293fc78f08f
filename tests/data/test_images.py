import numpy as np
import pytest
from PIL import Image

from adanet_keras.errors import InputError

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 10, 12, 3), np.uint8)
LABELS = [0, 1, 0, 1]


@pytest.fixture
def folder(tmp_path):
    for name in ("cat", "dog", ".cache"):
        (tmp_path / name).mkdir()
    Image.new("L", (20, 20), 100).save(tmp_path / "cat/a.png")
    Image.new("RGBA", (31, 17), (0, 0, 0, 0)).save(tmp_path / "cat/b.PNG")
    Image.fromarray(np.full((20, 20), 50 * 256, np.uint16)).save(tmp_path / "dog/c.png")
    # White on the left as stored, and so on top once it is turned upright.
    turned, exif = Image.new("RGB", (20, 20)), Image.Exif()
    turned.paste("white", (0, 0, 10, 20))
    exif[0x0112] = 6
    turned.save(tmp_path / "dog/d.JPG", exif=exif)
    for stray in ("dog/notes.txt", "dog/._d.JPG", ".cache/e.png"):
        (tmp_path / stray).write_text("not an image")
    return tmp_path


def test_a_folder_as_people_have_it(folder, train):
    data = train(folder, None)
    images = data.examples.features["image"]
    assert images.shape == (4, 20, 20, 3) and data.schema.targets[0].classes == ("cat", "dog")
    assert [np.unique(image).tolist() for image in images[:3]] == [[100], [255], [50]]
    assert images[3, :5].min() > 240 and images[3, -5:].max() < 15
    assert data.notes == ("Skipped 1 stray file(s): 'dog/notes.txt'.",)
    assert train(folder, None, image_size=8).schema.columns[0].shape == (8, 8, 3)


def test_prediction_names_each_file(folder, train, read):
    data = train(folder, None)
    assert read(folder / "cat", data).names.tolist() == ["a.png", "b.PNG"]
    assert read(folder / "dog/c.png", data).names.tolist() == ["c.png"]
    assert read(folder, data, labelled=True).fingerprint() == data.examples.fingerprint()
    with pytest.raises(InputError, match="sub-folder"):
        train(folder / "cat", None)


def test_an_unreadable_image_is_named(folder, train, read):
    (folder / "cat/cut.jpg").write_bytes((folder / "dog/d.JPG").read_bytes()[:-40])
    data = train(folder, None)
    assert len(data.examples) == 4 and "cat/cut.jpg" in data.notes[-1]
    with pytest.raises(InputError, match=r"cat/cut\.jpg"):
        read(folder, data)


@pytest.mark.parametrize(
    "source", [PIXELS, PIXELS / 255, PIXELS * 1.0, list(PIXELS), list(map(Image.fromarray, PIXELS))]
)
def test_pixels_in_any_form(source, train):
    np.testing.assert_array_equal(train(source, LABELS).examples.features["input"], PIXELS)


def test_other_sizes_and_channels_are_brought_to_the_schema(train, read):
    data = train(PIXELS[..., 0], LABELS)
    for source in (PIXELS[:2, :9], [PIXELS[0], PIXELS[1, :8, :, 0]]):
        assert read(source, data).features["input"].shape == (2, 10, 12, 1)


def test_other_arrays_are_tensors(train, read):
    sequences = np.random.default_rng(0).random((4, 10, 12))
    data = train(sequences, LABELS)
    assert (data.schema.columns[0].kind, data.schema.columns[0].shape) == ("tensor", (10, 12))
    with pytest.raises(InputError, match=r"\[10, 12\].*\[9, 12\]"):
        read(sequences[:, :9], data)
