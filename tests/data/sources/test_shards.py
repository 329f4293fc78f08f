import pandas as pd
import pytest

from adanet_keras.errors import InputError


@pytest.fixture
def parts(frame, tmp_path):
    for part in range(12):
        frame[5 * part :][:5].to_csv(tmp_path / f"part-{part}.csv", index=False)
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_a_folder_or_a_pattern_reads_as_one_file_in_order(parts, frame, train, read):
    whole = train(frame)
    assert (
        train(parts).fingerprint() == train(parts / "part-*").fingerprint() == whole.fingerprint()
    )
    assert read(parts, whole).fingerprint() == read(frame, whole).fingerprint()


def test_files_may_differ_in_type_and_column_order(frame, train, tmp_path):
    frame[:30].to_parquet(tmp_path / "a.parquet")
    frame[30:].astype({"rooms": float}).iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    assert train(tmp_path).fingerprint() == train(frame).fingerprint()


def test_partition_folders_become_columns(frame, train, tmp_path):
    frame.to_parquet(tmp_path / "t", partition_cols=["y", "town"])
    examples = train(tmp_path / "t").examples
    order = pd.Series(examples.features["rooms"]).argsort()
    assert examples.take(order).fingerprint() == train(frame.sort_values("rooms")).fingerprint()


def test_a_file_with_other_columns_is_named(parts, frame, train):
    frame.drop(columns="town").to_csv(parts / "part-7.csv", index=False)
    with pytest.raises(InputError, match=r"part-7\.csv.*'town'"):
        train(parts)


def test_a_folder_with_a_test_file_is_refused(frame, train, tmp_path):
    for name in ("train.csv", "test.csv"):
        frame.to_csv(tmp_path / name, index=False)
    with pytest.raises(InputError, match="one split"):
        train(tmp_path)
