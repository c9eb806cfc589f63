"""Makes a large profile by repeating a real one's launches: grow.py SMALL LARGE SIZE

SIZE is megabytes for an .ncu-rep or a gzipped PyTorch trace, and launches for an nsys export.
"""

import gzip
import json
import shutil
import sqlite3
import sys
from pathlib import Path


def parse_fields(message):
    """Yields the number, integer value and encoded bytes of each protobuf field in `message`."""
    offset = 0

    def read_varint():
        nonlocal offset
        value = shift = 0
        while True:
            value |= (message[offset] & 127) << shift
            offset, shift = offset + 1, shift + 7
            if message[offset - 1] < 128:
                return value

    while offset < len(message):
        start, tag, value = offset, read_varint(), read_varint()
        offset += value if tag & 7 == 2 else 0
        yield tag >> 3, value, message[start:offset]


def grow_report(source_file, output_file, megabytes):
    data = source_file.read_bytes()
    offset = 8 + int.from_bytes(data[4:8], "little")
    repeated = b""
    while offset < len(data):
        payload = offset + 4 + int.from_bytes(data[offset : offset + 4], "little")
        header = list(parse_fields(data[offset + 4 : payload]))
        values = {number: value for number, value, _ in header}
        offset = payload + values.get(5, 0)
        if values.get(2):  # The block has kernels. Its string table must not be repeated.
            new_header = b"".join(encoded for number, _, encoded in header if number != 4)
            repeated += len(new_header).to_bytes(4, "little") + new_header + data[payload:offset]
    with output_file.open("wb") as out:
        out.write(data)
        while out.tell() < megabytes * 1e6:
            out.write(repeated)


def grow_export(source_file, output_file, launch_count):
    shutil.copyfile(source_file, output_file)
    table = "CUPTI_ACTIVITY_KIND_KERNEL"
    with sqlite3.connect(output_file) as database:
        other_columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")][2:]
        while True:
            count, end = database.execute(f"SELECT count(*), max(end) FROM {table}").fetchone()
            if count >= launch_count:
                return
            database.execute(
                f"INSERT INTO {table} SELECT start + {end}, end + {end}, "
                f"{', '.join(other_columns)} FROM {table} LIMIT {launch_count - count}"
            )


def grow_trace(source_file, output_file, megabytes):
    text = gzip.decompress(source_file.read_bytes()).decode()
    start = text.index("[", text.index('"traceEvents"'))
    end = json.JSONDecoder().raw_decode(text, start)[1]
    events = text[start + 1 : end - 1]
    with output_file.open("w") as out:
        out.write(text[: end - 1])
        for _ in range(int(megabytes * 1e6 / len(events))):
            out.write("," + events)
        out.write(text[end - 1 :])


source, target, size = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
{".ncu-rep": grow_report, ".sqlite": grow_export, ".gz": grow_trace}[source.suffix](
    source, target, size
)
