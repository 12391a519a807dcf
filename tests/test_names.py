import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_two_public_classes_share_a_name():
    packages = "uav_agent", "sim_bridge", "ground_station", "launch"
    source = "".join(file.read_text() for name in packages for file in (ROOT / name).rglob("*.py"))
    counts = Counter(re.findall(r"^class ([A-Z]\w*)", source, re.M))
    assert len(counts) > 200
    assert [name for name, count in counts.items() if count > 1] == []
