import pickle
import re

import numpy as np
import orjson
import pytest

from app.models.bundle import MANIFEST, BadBundle, Bundle, manifest_of
from app.models.default import SPEC_FILE
from tests.trained import trained


@pytest.fixture
def files():
    return dict(trained().bundle.files)


def resealed(files):
    return files | {MANIFEST: manifest_of(files)}


def test_a_bundle_survives_its_folder_and_a_trip_to_a_worker(tmp_path):
    bundle = trained().bundle
    for _ in range(2):
        bundle.write(tmp_path / "bundle")
    (tmp_path / "bundle" / ".DS_Store").write_bytes(b"a file manager's own")
    assert Bundle.read(tmp_path / "bundle").files == bundle.files
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]
    assert pickle.loads(pickle.dumps(bundle)).version == bundle.version
    assert bundle.policy == trained().policy


def test_any_file_that_is_missing_cut_off_or_altered_is_refused_by_name(files):
    for name, content in files.items():
        middle = len(content) // 2
        altered = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        without = {other: kept for other, kept in files.items() if other != name}
        for damaged in (without, files | {name: content[:middle]}, files | {name: altered}):
            with pytest.raises(BadBundle, match=re.escape(name)):
                Bundle.load(damaged)


def test_a_later_format_is_refused(files):
    manifest = orjson.loads(files[MANIFEST]) | {"format": 2}
    with pytest.raises(BadBundle, match="it has format 2, and this release reads format 1"):
        Bundle.load(files | {MANIFEST: orjson.dumps(manifest)})


@pytest.mark.parametrize("answer", ["overdue.inputs", "overdue.attention", "overdue.log_odds", "default.log_odds"])
def test_code_that_gives_other_answers_than_training_did_may_not_serve(files, answer):
    vectors = orjson.loads(files["vectors.json"])
    vectors[answer]["values"] = (np.array(vectors[answer]["values"], float) + 0.01).tolist()
    with pytest.raises(BadBundle, match=rf"does not reproduce its test vectors \({answer}\)"):
        Bundle.load(resealed(files | {"vectors.json": orjson.dumps(vectors)}))


def test_loading_needs_no_parser_of_python_source_which_threads_cannot_share(files, monkeypatch):
    Bundle.load(files)  # compiling the kernels does need it
    monkeypatch.setattr("ast.parse", None)
    assert Bundle.load(files).version == trained().bundle.version


def test_the_vectors_warm_the_kernels_with_the_record_types_of_real_requests(files, monkeypatch):
    model, seen = type(trained().bundle.models["overdue"]), []
    inputs = model.inputs
    monkeypatch.setattr(model, "inputs", lambda self, moments: seen.append(moments) or inputs(self, moments))
    Bundle.load(files)
    assert {records.dtype.isalignedstruct for moments in seen for records in (moments.asked, moments.instalments)} == {
        True
    }


def test_a_model_file_that_this_release_cannot_read_is_refused(files):
    with pytest.raises(BadBundle, match="this release cannot read it"):
        Bundle.load(resealed(files | {f"default/{SPEC_FILE}": b"{}"}))


@pytest.mark.parametrize("name", ["overdue", "default"])
def test_the_test_vectors_exercise_the_model(files, name):
    vectors = orjson.loads(files["vectors.json"])
    inputs = np.array(vectors[f"{name}.inputs"]["values"], float).reshape(vectors[f"{name}.inputs"]["shape"])
    log_odds = vectors[f"{name}.log_odds"]["values"]
    assert len(set(log_odds)) == len(log_odds)
    assert np.mean([len(np.unique(column)) > 1 for column in inputs.T]) > 0.7


@pytest.mark.parametrize(("kept", "dropped"), [("overdue", "default"), ("default", "overdue")])
def test_either_model_loads_without_the_other(files, kept, dropped):
    bundle = Bundle.load(resealed({name: content for name, content in files.items() if dropped not in name}))
    assert list(bundle.models) == list(bundle.references) == [kept]


def test_a_bundle_holds_no_id_and_no_audit_value(files):
    for name, content in files.items():
        assert not re.search(rb"B00\d{4}|female", content), name


def test_every_input_and_the_score_have_frozen_bins():
    bundle = trained().bundle
    for name, model in bundle.models.items():
        reference = bundle.references[name]
        assert len(reference.inputs) == len(model.columns)
        assert [sum(found.shares) for found in reference.inputs] == pytest.approx([1] * len(model.columns))
        assert np.mean(reference.quantiles) == pytest.approx(reference.bad_rate, abs=0.03)
