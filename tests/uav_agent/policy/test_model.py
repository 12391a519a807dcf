import contextlib
import json

import numpy as np
import onnx
import pytest

from sim_bridge.missions.serve.contract import CONTRACT
from sim_bridge.policies import SHIPPED
from uav_agent.errors import InputError
from uav_agent.policy.model import METADATA_KEY, load_model

FIELD = SHIPPED / "field.onnx"


def altered(folder, change):
    graph = onnx.load(FIELD)
    info = json.loads(graph.metadata_props[0].value)
    change(graph, info)
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(info)} if info else {})
    onnx.save(graph, folder / "model.onnx")
    return folder / "model.onnx"


def scale_weights(graph, _):
    largest = max(graph.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = (onnx.numpy_helper.to_array(largest) * 1.1).tobytes()


@pytest.mark.parametrize(("batch", "users"), [(1, 1), (3, 8), (1, 500)])
def test_the_shipped_model_keeps_the_contract_for_any_batch_and_count(batch, users):
    model = load_model(FIELD, CONTRACT)
    inputs = [(batch, 5), (batch, users, 4), (batch, users, model.memory_size)]
    outputs = model(*(np.zeros(shape, np.float32) for shape in inputs))
    assert [output.shape for output in outputs] == [(batch, 2), (batch, users), inputs[2]]
    assert all(np.isfinite(output).all() for output in outputs)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (scale_weights, "fails its self-test"),
        (lambda _, info: info.clear(), "no uavmec metadata"),
        (lambda _, info: info.update(format_version=3), "this release reads 1 to 2"),
        (lambda _, info: info.update(self_test=[]), "no self-test"),
        (lambda _, info: info.update(mission="relay"), "a relay mission, not a serve"),
        (lambda _, info: info.pop("slot_s"), "damaged metadata"),
    ],
)
def test_an_altered_model_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        load_model(altered(tmp_path, change), CONTRACT)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ((0.2, 8), "slots of 0.1 s"),
        ((0.1, 9), "exactly 8 users"),
    ],
)
def test_a_model_made_for_something_else_is_refused(tmp_path, use, message):
    model = load_model(altered(tmp_path, lambda _, info: info.update(users=8)), CONTRACT)
    model.check_fit(0.1, 8)
    with pytest.raises(InputError, match=message):
        model.check_fit(*use)


def test_a_cut_or_damaged_file_opens_or_is_refused(tmp_path):
    random, data, path = np.random.default_rng(0), FIELD.read_bytes(), tmp_path / "model.onnx"
    for cut in (0, 10, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:cut])
        with pytest.raises(InputError):
            load_model(path, CONTRACT)
    for _ in range(25):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        with contextlib.suppress(InputError):
            load_model(path, CONTRACT)
