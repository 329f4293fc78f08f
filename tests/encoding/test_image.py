import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from adanet_keras.data.schema import Column, Schema
from adanet_keras.encoding import Encoder, ImageEncoding

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 12, 10, 3), np.uint8)
COLUMNS = (Column("photo/1", "image", (12, 10, 3)), Column("size", "number"))
VALUES = {"photo/1": PIXELS, "size": np.arange(3.0)}
ENCODER = Encoder.fit(Schema(COLUMNS, ()), VALUES)


def test_training_images_are_not_copied_and_the_graph_agrees():
    features = ENCODER.encode(VALUES)
    assert features["image"] is PIXELS
    assert set(features) == {"image", "numbers", "levels"}
    np.testing.assert_array_equal(ENCODER.find(ImageEncoding).features(VALUES)["image"], PIXELS)


@settings(max_examples=8)
@given(st.integers(4, 60), st.integers(4, 60))
def test_other_sizes_are_resized_as_files_are(height, width):
    restored = Encoder.from_json(json.loads(json.dumps(ENCODER.to_json())))
    pixels = np.random.default_rng(1).integers(0, 256, (1, height, width, 3), np.uint8)
    resized = restored.encode({"photo/1": pixels, "size": np.zeros(1)})["image"][0]
    expected = Image.fromarray(pixels[0]).resize((10, 12), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resized.astype(int), np.asarray(expected), atol=1)
