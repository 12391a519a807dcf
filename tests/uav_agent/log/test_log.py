import json
import math
import random

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer

from tests.ground_station.flights import note, serve_records
from tests.support import write_log
from uav_agent.errors import InputError
from uav_agent.log import merge_logs, read_log
from uav_agent.log.entries import Entry, to_entry, to_record
from uav_agent.log.folder import next_log_path, prune_logs
from uav_agent.log.mcap_file import LogWriter, read_entries
from uav_agent.records import TOPICS, Decision, FleetState, Gap, Header, Prediction
from uav_agent.system.files import claim_output


def write_notes(path, numbers, session="a", flush_every=5):
    with LogWriter(path) as writer:
        for count, number in enumerate(numbers, 1):
            writer.write(to_entry(session, number, note(number)))
            if count % flush_every == 0:
                writer.flush()
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def whole(folder):
    return write_notes(folder / "whole.mcap", range(40)).read_bytes()


def test_records_come_back_as_written(tmp_path):
    records = list(serve_records(2))
    write_log(tmp_path / "a.mcap", records)
    assert list(read_log(tmp_path / "a.mcap")) == records


def test_an_indexed_reader_opens_it_and_messages_fit_their_schemas(tmp_path):
    records = list(serve_records(1))
    write_log(tmp_path / "a.mcap", records)
    with (tmp_path / "a.mcap").open("rb") as file:
        messages = list(make_reader(file, validate_crcs=True).iter_messages())
    assert sum(channel.topic in TOPICS.values() for _, channel, _ in messages) == len(records)
    for schema, message in {c.topic: (s, m) for s, c, m in messages}.values():
        assert schema.encoding == "jsonschema"
        assert b"$ref" not in schema.data
        jsonschema.validate(json.loads(message.data), json.loads(schema.data))


def test_nan_and_numpy_values_survive(tmp_path):
    decision = Decision(time_s=1, slot=np.int64(3), vx_m_s=math.nan, vy_m_s=np.float32(2), user="a")
    fleet = FleetState(
        time_s=-1, seed=0, slots=0, names=[], backlog_mbit=np.ones(2), metrics={"cost": math.nan}
    )
    write_log(tmp_path / "a.mcap", [decision, fleet])
    decision, fleet = read_log(tmp_path / "a.mcap")
    assert math.isnan(decision.vx_m_s)
    assert (decision.slot, decision.vy_m_s, fleet.backlog_mbit) == (3, 2, [1, 1])
    assert math.isnan(fleet.metrics["cost"])


def test_a_cut_anywhere_keeps_the_chunks_before_it(folder, whole):
    counts = []
    for length in range(8, len(whole), 23):
        (folder / "cut.mcap").write_bytes(whole[:length])
        found = list(read_log(folder / "cut.mcap"))
        assert found == [note(number) for number in range(len(found))]
        counts.append(len(found))
    assert counts == sorted(counts)
    assert set(counts) == set(range(0, 41, 5))


@given(st.lists(st.tuples(st.floats(0, 1), st.binary(min_size=1, max_size=9)), max_size=4))
def test_damage_never_invents_a_record(folder, whole, damage):
    data = bytearray(whole)
    for place, junk in damage:
        start = 8 + int(place * (len(whole) - 8))
        data[start : start + len(junk)] = junk
    (folder / "damaged.mcap").write_bytes(data)
    found = [record for record in read_log(folder / "damaged.mcap") if not isinstance(record, Gap)]
    assert found == [note(number) for number in range(40) if note(number) in found]


def test_a_damaged_chunk_is_a_gap_and_the_rest_is_read(tmp_path):
    path = write_notes(tmp_path / "a.mcap", range(15))
    with path.open("rb") as file:
        second = make_reader(file).get_summary().chunk_indexes[1]
    data = bytearray(path.read_bytes())
    data[second.chunk_start_offset + second.chunk_length - 10] ^= 0xFF
    path.write_bytes(data)
    gap = Gap(time_s=0.4, until_s=1.0, records=5)
    assert list(read_log(path)) == [*map(note, range(5)), gap, *map(note, range(10, 15))]


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["time_s", "metrics", "text"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from(list(TOPICS)), st.binary() | JSON.map(lambda v: json.dumps(v).encode()))
def test_any_message_decodes_or_is_skipped(kind, data):
    assert isinstance(to_record(Entry("a", 0, TOPICS[kind], 0.0, data)), kind | None)


@pytest.mark.parametrize("content", [b"", b"time_s,x_m\n1,2\n"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.mcap").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mcap is not a flight log"):
        list(read_log(tmp_path / "a.mcap"))


def test_a_later_format_is_refused(tmp_path):
    writer = Writer(str(tmp_path / "a.mcap"), use_chunking=False)
    writer.start()
    writer.register_channel("/event", "json", 0, {"session": "a", "format_version": "3"})
    writer.finish()
    with pytest.raises(InputError, match="format version 3"):
        list(read_log(tmp_path / "a.mcap"))


@given(st.sets(st.integers(0, 20)), st.sets(st.integers(0, 20)))
def test_merging_gives_the_union_and_marks_only_what_both_lack(folder, ground, onboard):
    paths = [
        write_notes(folder / "g.mcap", sorted(ground), flush_every=99),
        write_notes(folder / "o.mcap", sorted(onboard), flush_every=99),
    ]
    extra = Prediction(time_s=0, metrics={"cost": 1.0})
    merge_logs(paths, paths[0], [extra])
    *found, last = read_log(paths[0])
    union = sorted(ground | onboard)
    assert last == extra
    assert [r for r in found if not isinstance(r, Gap)] == [note(number) for number in union]
    missing = sum(r.records for r in found if isinstance(r, Gap))
    assert missing == max(union, default=-1) + 1 - len(union)


def test_a_failed_merge_leaves_the_log_as_it_was(tmp_path):
    path = write_notes(tmp_path / "a.mcap", range(3))
    before = path.read_bytes()
    with pytest.raises(FileNotFoundError):
        merge_logs([path, tmp_path / "missing.mcap"], path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_pruning_goes_by_number_and_spares_other_files(tmp_path):
    (tmp_path / "keep.mcap").write_bytes(bytes(500))
    for _ in range(4):
        next_log_path(tmp_path).write_bytes(bytes(100))
    (tmp_path / "flight-000001.mcap").touch()  # as after the clock jumped
    prune_logs(tmp_path, 250)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["flight-000003.mcap", "flight-000004.mcap", "keep.mcap"]
    prune_logs(tmp_path, 0)
    assert next_log_path(tmp_path).name == "flight-000005.mcap"


@pytest.fixture(scope="module")
def merged(folder):
    write_log(path := folder / "merged.mcap", serve_records(10, ["a", "b"]))
    merge_logs([path], path)
    return path


def test_a_flipped_bit_or_a_lost_sector_of_a_merged_log_costs_about_a_second(folder, merged):
    whole, entries, chance = merged.read_bytes(), set(read_entries(merged)), random.Random(0)
    for place in [*range(0, 160, 4), *chance.sample(range(len(whole)), 200)]:
        data, is_sector = bytearray(whole), place % 10 == 9
        data[place] ^= 1 << chance.randrange(8)
        if is_sector:
            data[place : place + 512] = bytes(512)
        (folder / "damaged.mcap").write_bytes(data)
        found = list(read_entries(folder / "damaged.mcap"))
        assert found[0].topic == TOPICS[Header]
        assert set(found) <= entries
        lost_s = {round(entry.time_s, 1) for entry in entries - set(found)}
        assert len(lost_s) <= (22 if is_sector else 11), place


def test_a_cut_merged_log_keeps_what_came_before_even_with_its_start_damaged(folder, merged):
    with merged.open("rb") as file:
        first, *_, chunk, _, _ = make_reader(file).get_summary().chunk_indexes
    data = bytearray(merged.read_bytes()[: chunk.chunk_start_offset + 70])
    data[first.chunk_start_offset + 100] ^= 1
    (folder / "cut.mcap").write_bytes(data)
    header, gap, *rest = read_log(folder / "cut.mcap")
    assert (type(header), type(gap)) == (Header, Gap)
    expected = [r for r in read_log(merged) if 101 <= r.time_s < chunk.message_start_time / 1e9]
    assert rest == expected and len(rest) > 300


def test_no_writer_can_have_a_log_in_use(tmp_path):
    path, other = next_log_path(tmp_path), write_notes(next_log_path(tmp_path), range(3))
    with LogWriter(path) as writer:
        writer.write(to_entry("a", 0, note(0)))
        writer.flush()
        for write in (LogWriter, lambda p: claim_output(p, True), lambda p: merge_logs([other], p)):
            with pytest.raises(InputError, match="still running"):
                write(path)
        prune_logs(tmp_path, 0)
    assert list(read_log(path)) == [note(0)]
    merge_logs([other], path)
