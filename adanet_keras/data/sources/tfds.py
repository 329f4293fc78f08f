"""Data sets from tensorflow-datasets, named as tfds:NAME, tfds:NAME/CONFIG or with :VERSION."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from adanet_keras.data.assembly import to_cells
from adanet_keras.data.cells import Cells
from adanet_keras.data.images import DEFAULT_SIZE
from adanet_keras.data.schema import listing
from adanet_keras.data.sources import arrays, datasets
from adanet_keras.data.sources.request import Request
from adanet_keras.data.table import Table
from adanet_keras.errors import InputError


def read(name: str, request: Request) -> Iterator[Table]:
    """One split. Its supervised keys give the inputs and the label, unless a label is named."""
    import tensorflow as tf

    builder = _prepare(name, request.options.tfds_data_dir)
    features = _leaves(builder.info.features)
    decoders = _decoders(features)

    splits = list(builder.info.splits)
    preferred = ("train",) if request.schema is None else ("test", "validation", "train")
    split = request.options.tfds_split or next((s for s in preferred if s in splits), splits[0])
    try:
        dataset = builder.as_dataset(split=split, decoders=decoders, shuffle_files=False)
    except (ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"--tfds_split must select from {listing(splits)}. Received: {split!r} ({error})"
        ) from None
    specs = arrays.flatten(dataset.element_spec)
    usable = {
        ".".join(key): feature
        for key, feature in features.items()
        if isinstance(spec := specs.get(".".join(key)), tf.TensorSpec)
        and spec.shape.is_fully_defined()
    }
    dataset = dataset.map(
        tf.autograph.experimental.do_not_convert(
            lambda example: tuple(arrays.flatten(example)[key] for key in usable)
        )
    )
    for leaves in datasets.gathered(datasets.read_batches(dataset, batched=False), request):
        columns = {
            key: _cells(values, feature)
            for (key, feature), values in zip(usable.items(), leaves, strict=True)
        }
        table = _supervised(columns, builder.info.supervised_keys, request)
        table = table.noting(f"Read the split {split!r} of {builder.info.full_name}.")
        if skipped := [key for key in specs if key not in usable]:
            table = table.noting(f"Left out features of varying length: {listing(skipped)}.")
        yield table


def _prepare(name: str, data_dir: str | None) -> Any:
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name, data_dir=data_dir)
    except (tfds.core.DatasetNotFoundError, ValueError, TypeError, AssertionError) as error:
        raise InputError(
            f"tfds:NAME must name a TFDS data set, with a config and version that exist. "
            f"Received: {name!r} ({str(error).splitlines()[0][:300]})"
        ) from None
    try:
        if not builder.is_prepared():
            builder.download_and_prepare()
    except Exception as error:  # Each data set runs its own download code.
        raise InputError(
            f"The TFDS data set {name!r} must be downloaded and prepared; check the network, or "
            f"pass --tfds_data_dir for a prepared copy. Received: {type(error).__name__}: "
            f"{str(error)[:300]}"
        ) from error
    return builder


def _leaves(features: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    import tensorflow_datasets as tfds

    if not isinstance(features, tfds.features.FeaturesDict):
        return {path: features}
    return {
        key: leaf
        for name, feature in sorted(features.items())
        for key, leaf in _leaves(feature, (*path, name)).items()
    }


def _decoders(features: dict[tuple[str, ...], Any]) -> dict[str, Any]:
    """Leaves large and variously sized images encoded, to be shrunk one by one as files are."""
    import tensorflow_datasets as tfds

    decoders: dict[str, Any] = {}
    for (*parents, name), feature in features.items():
        if isinstance(feature, tfds.features.Image) and (
            None in feature.shape
            or max(feature.shape) > DEFAULT_SIZE
            or feature.np_dtype != np.uint8
        ):
            level = decoders
            for parent in parents:
                level = level.setdefault(parent, {})
            level[name] = tfds.decode.SkipDecoding()
    return decoders


def _cells(values: np.ndarray, feature: Any) -> Cells:
    import tensorflow_datasets as tfds

    if isinstance(feature, tfds.features.Image):
        return Cells(values, "image")
    if isinstance(feature, tfds.features.ClassLabel):
        # The index -1 marks an example whose label is withheld.
        return to_cells(np.array([*feature.names, None], object)[values], "category")
    return to_cells(values)


def _supervised(columns: dict[str, Cells], keys: Any, request: Request) -> Table:
    import tensorflow as tf

    def under(wanted: Any) -> dict[str, Cells]:
        prefixes = tuple(f"{key.replace('/', '.')}." for key in tf.nest.flatten(wanted))
        return {name: cells for name, cells in columns.items() if f"{name}.".startswith(prefixes)}

    if not keys or request.schema is not None:
        return Table(columns)
    inputs, labels = under(keys[0]), under(keys[1])
    # Other features, such as a coarser label or a file name, often give the label away.
    if set(request.labels) <= set(labels):
        return Table(inputs, labels)
    return Table(columns)
