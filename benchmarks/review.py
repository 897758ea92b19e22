"""The review page in real Chromium on loopback, and its worklist over 100,000 scans.

Times in the page run from the input event to the frame after the drawing. Run it from the repository's root.
"""

import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.services import SCANS, fill
from benchmarks.shared import DATA
from benchmarks.tables import table
from foveola.gateway.backup import Stored
from tests.gateway.api import Api
from tests.gateway.review.browser import Reviewer, chromium
from tests.gateway.servers import Serve, until

STOPWATCH = """([input, selector]) => {
    window.took = new Promise((done) => addEventListener(input, ({ timeStamp }) => {
        const watcher = new MutationObserver(() => {
            watcher.disconnect();
            requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp)));
        });
        watcher.observe(document.querySelector(selector), { childList: true });
    }, { once: true, capture: true }));
}"""


def in_page_ms(me, event, redrawn, act):
    me.page.evaluate(STOPWATCH, [event, redrawn])
    act()
    return me.page.evaluate("took")


def wall_ms(act):
    start = time.perf_counter()
    act()
    return 1000 * (time.perf_counter() - start)


def row(name, times_ms, baseline_ms, baseline):
    median, slow = np.percentile(times_ms, (50, 95))
    return name, f"{median:.0f} ms", f"{slow:.0f} ms", f"{np.median(baseline_ms):.0f} ms {baseline}"


def viewer(api, scan_id):
    at = f"/scans/{scan_id}"
    with chromium() as browser:
        me = Reviewer(browser, api.url)
        me.open(scan_id)

        def scroll(keys):
            return [in_page_ms(me, "keydown", ".pane figcaption", lambda k=key: me.press(k)) for key in keys]

        jumps = scroll(4 * ["PageDown"])
        me.press("Home")
        me.settle()
        steps = scroll(22 * ["ArrowUp"] + 44 * ["ArrowDown"])
        drawn = [wall_ms(lambda: api.get(f"{at}/overlay.jpg")) for _ in range(5)]

        me.press("Home", "c")
        box, clicks = me.pane.bounding_box(), []
        for across in np.linspace(0.1, 0.9, 12):
            point = box["x"] + across * box["width"], box["y"] + 0.12 * box["height"]
            clicks.append(in_page_ms(me, "click", ".map figcaption", lambda p=point: me.page.mouse.click(*p)))
        saving = [wall_ms(lambda: (me.press("s"), until(me.page.get_by_text("Version 2").count, "a report")))]
    return [
        row("The next B-scan", steps, drawn, "for an overlay drawn by the server"),
        row("A jump of five, straight after opening", jumps, drawn, "for the same"),
        row(
            "From a click to the corrected lines and thickness",
            clicks,
            saving,
            "to save a new report version",
        ),
    ]


def worklist(api):
    def twenty(act, *arguments, **keywords):
        return [wall_ms(lambda: act(*arguments, **keywords)) for _ in range(20)]

    newest = twenty(api.get, "/scans", limit=20)
    searches = [
        twenty(api.post, "/worklist/search?limit=20", text=text, needs_review=needs_review)
        for text, needs_review in product(("", "name2499", "nobody", "given"), (True, False))
    ]
    slowest = max(searches, key=np.median)
    return row(f"The slowest worklist of {SCANS:,} scans, in SQLite", slowest, newest, "for the newest scans")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Serve(Path(folder), quiet_s=0.2) as server:
        api = Api(server.url)
        scan_id = api.add((DATA / "dicom" / "healthy-od.dcm").read_bytes())
        api.settle()
        rows = viewer(api, scan_id)
        fill(Stored.in_folder(server.data).catalogue)
        rows.append(worklist(api))
    table(("In Chromium, on a real volume", "Median", "95th percentile", "Baseline"), rows)
