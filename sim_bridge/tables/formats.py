"""Files that users give in place of a table, known well enough to be named."""

import re
from pathlib import PurePath

_AS_CSV = "export it as CSV"
_AS_GPX = "convert a track to GPX, with GPSBabel for example"
_FROM_ARDUPILOT = "export its messages as CSV, with pymavlink's mavlogdump.py for example"

# What a file's first bytes match, what it is then, and how to make it readable.
_SIGNATURES = [
    (rb"\xa3\x95\x80", "an ArduPilot log", _FROM_ARDUPILOT),
    (rb"(?m:(.*\n){0,20}FMT, *128,)", "an ArduPilot text log", _FROM_ARDUPILOT),
    (rb"(?s:\0[\x04-\x07].{6}[\xfd\xfe])", "a MAVLink telemetry log", _FROM_ARDUPILOT),
    (rb"ULog\x01\x12\x35", "a PX4 ULog", "export it as CSV, with pyulog's ulog2csv for example"),
    (rb"\x89MCAP", "an MCAP log", _AS_CSV),
    (rb"#ROSBAG", "a ROS bag", _AS_CSV),
    (rb"SQLite format 3", "an SQLite database", _AS_CSV),
    (rb"PAR1[\0-\x1f]", "a Parquet file", _AS_CSV),
    (rb"PK\x03\x04|\xd0\xcf\x11\xe0", "a workbook or an archive", "save the table as CSV"),
    (rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a", "a compressed file", "unpack it"),
    (rb"%PDF-|\x89PNG|\xff\xd8\xff", "a PDF or a picture", "give the data as CSV"),
    (rb"(?s:.{8}\.FIT)", "a Garmin FIT file", _AS_GPX),
    (rb"(?s:.*<TrainingCenterDatabase)", "a Garmin TCX file", _AS_GPX),
    (rb"(.*\n){0,20}\$G[A-Z](GGA|RMC|GLL|GSV|GSA),|\$P[A-Z]{3,},", "an NMEA log", _AS_GPX),
    (rb"\d+\s+[\d:,]+ --> ", "a SubRip subtitle file", _AS_GPX),
    (rb"A.*\s+(.*\n){0,5}HFDTE", "an IGC flight log", _AS_GPX),
    (rb"OziExplorer", "an OziExplorer file", _AS_GPX),
    (rb"(?s:.*<gpx[\s>])", "a GPX file", _AS_CSV),
    (rb"(?s:.*<kml[\s>])", "a KML file", _AS_CSV),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|html)", "an XML file or a web page", _AS_CSV),
    (rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', "a JSON or GeoJSON file", _AS_CSV),
]
_KNOWN = [(re.compile(signature), name, cure) for signature, name, cure in _SIGNATURES]
HEAD_BYTES = 1000


def other_format(path: PurePath, data: bytes) -> str | None:
    """The message for a file that is no table, by its first HEAD_BYTES. None if it may be one."""
    head = data[:HEAD_BYTES]
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "ignore").encode()
    for signature, name, cure in _KNOWN:
        if signature.match(head):
            return f"{path} is {name}, which is not read here; {cure}"
    if re.search(rb"[\x01-\x08]", head):
        return f"{path} is a binary file of a kind that is not read; {_AS_CSV}"
    if head.count(b"\0") > 0.45 * len(head):
        return f"{path} is binary, or UTF-16 with no byte-order mark; save it as CSV in UTF-8"
    return None
