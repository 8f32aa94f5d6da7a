"""The timeline, and the report as a page."""

import itertools
import json
import sys
from collections import defaultdict
from html.parser import HTMLParser

PRODUCTS = """
import os, subprocess, sys, numpy as np
a = np.ones((1500, 1500))
assert (a @ np.full(a.shape, 2.0))[7, 7] == 3000
if len(sys.argv) > 1:
    subprocess.run([sys.executable, "-c", sys.argv[1]], check=True)
os._exit(0)
"""
MARKUP = "</pre><script>alert(\"x\")</script><img src=x onerror='y'> & \x1b[2J"


def lanes_in(file):
    events = json.loads(file.read_text())["traceEvents"]
    names = {(each["pid"], each["tid"]): each["args"]["name"] for each in events if each["ph"] == "M"}
    lanes = defaultdict(list)
    for each in events:
        if each["ph"] == "X":
            lanes[each["pid"], names[each["pid"], each["tid"]]].append(each)
    return lanes


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(file.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_a_trace_has_a_lane_for_each_queue_of_each_process(shunt, device):
    if device == "cpu":
        shunt.use_mock()
        device = "mock:0"
    shunt("run", "--force", device, "--trace", "trace.json", sys.executable, "-c", PRODUCTS, PRODUCTS)
    lanes = lanes_in(shunt.folder / "trace.json")
    processes = {process for process, _ in lanes}
    assert len(processes) == 2
    for process in processes:
        (call,) = lanes[process, f"{device} calls"]
        up, compute, down = (
            lanes[process, f"{device} {queue}"] for queue in ("upload", "compute", "download")
        )
        assert call["name"] == "gemm float64"
        assert [sum(each["args"]["bytes"] for each in way) for way in (up, down)] == [36e6, 18e6]
        assert up[0]["ts"] < compute[0]["ts"] < down[0]["ts"] < call["ts"] + call["dur"]
        for lane in (up, compute, down):
            assert all(a["ts"] + a["dur"] <= b["ts"] + 0.01 for a, b in itertools.pairwise(lane))


def test_a_linked_program_writes_its_own_trace_and_page(shunt):
    example = shunt.tree / "examples/black_scholes"
    shunt.execute(example, 100_000, SHUNT_TRACE="trace.json", SHUNT_REPORT="page.HTML", SHUNT_DEVICES="cpu")
    assert {name for _, name in lanes_in(shunt.folder / "trace.json")} == {"cpu calls", "the program waits"}
    assert "cpu calls" in Page(shunt.folder / "page.HTML").text


def test_a_full_timeline_marks_where_it_ends(shunt):
    calls = 130_000  # each has two spans
    script = f"import numpy as np; a = np.ones((2, 2)); b = a + 1\nfor _ in range({calls}): a @ b"
    done = shunt("run", "--force", "cpu", "--trace", "trace.json", "--", sys.executable, "-c", script)
    assert "the timeline is full" in done.stderr
    trace = (shunt.folder / "trace.json").read_text()
    assert trace.count('"ph":"X"') == 250_000 + 1
    assert trace.count("the timeline is full, and ends here") == 1


def test_a_trace_that_cannot_be_written_is_refused_before_the_program_runs(shunt):
    done = shunt("run", "--trace", "absent/trace.json", "--", "touch", "ran", status=1)
    assert "cannot write the trace to" in done.stderr
    assert not (shunt.folder / "ran").exists()


def test_the_page_stands_alone_and_a_plugins_words_stay_text(shunt):
    shunt.use_mock()
    shunt.invent_profile(start_seconds=1e-9)
    script = "import numpy as np; a = np.ones((300, 300)); [a @ a.copy() for _ in range(9)]"
    words = ["run", "--force", "mock", "--report=page.html", "--", sys.executable, "-c", script]
    shunt(*words, MOCK_FAIL_AT=30, MOCK_MESSAGE=MARKUP)
    page = Page(shunt.folder / "page.html")
    for part in (
        "Where the time went",
        "mock:0 upload",
        "Predicted against measured",
        MARKUP.replace("\x1b", "?"),
    ):
        assert part in page.text
    assert {"rect", "circle"} < page.tags
    assert not page.tags & {"script", "img", "link"}
    assert not page.attributes & {"src", "href", "onerror"}


def test_the_page_has_the_samples_and_a_programs_names_stay_text(shunt):
    name = "<img src=x onerror='y'>.py"
    (shunt.folder / name).write_text("import time\ntime.sleep(0.5)")
    shunt("run", "--report=page.html", "--", sys.executable, name)
    page = Page(shunt.folder / "page.html")
    for part in ("Where the time went", "(waiting)", f"{name}:2"):
        assert part in page.text
    assert "img" not in page.tags


def test_a_plugin_hears_the_name_of_each_piece_of_work(shunt):
    shunt.use_mock()
    shunt("run", "--force", "mock", "--", sys.executable, "-c", PRODUCTS, MOCK_RANGES="ranges")
    assert (shunt.folder / "ranges").read_text().split() == ["gemm", "end"]
