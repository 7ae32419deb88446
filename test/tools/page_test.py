"""Opens the HTML report in headless Chromium. Usage: page_test.py PLANVERIFY. Exits with 77 without a browser."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.common.keys import Keys
except ImportError:
    webdriver = None
if not (webdriver and shutil.which("chromium") and shutil.which("chromedriver")):
    print("skipped: this needs chromium, chromium-driver and python3-selenium")
    sys.exit(SKIPPED)

PROGRAM = Path(sys.argv.pop(1)).resolve()
HOSTILE = "<img src=x onerror=\"document.title='run'\"><!--<script>&amp;{0}\nline"


def planverify(*arguments, status=0):
    done = subprocess.run([PROGRAM, *arguments], capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stdout.decode(errors="replace")


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(text)
    return name


def ring(ranks, form="xml"):
    return planverify("gen", "ring", "--ranks", str(ranks), "--format", form)


def racy():
    """Rank 0 signals its first put without waiting for its other threads."""
    return re.sub(r'("name": "put".*\n).*"nop".*\n', r"\1", ring(2, "json"), count=1)


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        os.chdir(folder.name)
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                     "disable-component-update", "disable-sync", "disable-dev-shm-usage"):
            options.add_argument("--" + flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        cls.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        self.resize(1100)

    def tearDown(self):
        # The policy would report any request here too.
        self.assertEqual(self.browser.get_log("browser"), [])

    def resize(self, width):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False})

    def show(self, *arguments, status=0):
        page = Path(self._testMethodName + ".html").resolve()
        output = planverify(*arguments, "--html", page, status=status)
        self.browser.get(page.as_uri())
        self.size = page.stat().st_size
        return output

    def each(self, selector, expression="e.textContent"):
        return self.browser.execute_script(
            f"return [...document.querySelectorAll(arguments[0])].map((e) => {expression})", selector)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def press(self, text):
        self.browser.find_element("xpath", f'//*[self::button or self::summary or self::a][.="{text}"]').send_keys(Keys.ENTER)
        self.browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")

    def arrows(self):
        return sorted(self.each(".finding .overlay .arrow", "e.dataset.relation"))

    def test_a_race_shows_both_ops_and_the_missing_order(self):
        output = self.show("verify", write("racy.json", racy()), status=1)
        self.assertIn("error[race]", output)
        self.assertEqual(self.each(".lane"), ["rank 0, block 0", "rank 1, block 0"])
        self.assertEqual(self.each('.op[data-tone="error"] code'), ["put", "res"])
        self.assertEqual(self.arrows(), ["conflicts", "lacks", "orders"])
        self.press("In the file")
        self.assertIn('{"name": "signal", "channel_ids": [0], "channel_type": "memory"}', self.each(".excerpt"))

    def test_a_long_wait_cycle_is_closed(self):
        self.show("verify", write("stuck.xml", ring(40).replace('type="s"', 'type="rrs"')), status=1)
        self.assertEqual(self.arrows(), ["awaits"] * 5)
        self.assertIn("36 more blocks", self.each(".op"))

    def test_a_wrong_sum_leads_to_the_op_that_dropped_an_input(self):
        lines = ring(16).split("\n")
        number = next(i for i, line in enumerate(lines) if '<gpu id="3"' in line) + 5
        lines[number] = lines[number].replace('"rrs"', '"rcs"').replace('dstbuf="i"', 'dstbuf="o"')
        self.show("verify", write("short.xml", "\n".join(lines)), status=1)
        self.assertEqual(self.each('.tally [data-state="missing"]'), ["3"])
        self.assertEqual(self.each('.op[data-tone="error"] .what'), [f"rcsop 3 · line {number + 1}"])

    def test_times_are_those_of_the_json_report_and_the_controls_work(self):
        report = self.show(write("ring.json", ring(4, "json")), "--bytes", "1K,1M,64M", "--format", "json")
        times = [row["time_us"] for row in json.loads(report)["plans"][0]["timings"]]
        self.press("All figures")
        self.assertEqual(self.each(".more td:nth-child(2)"), [f"{time:,.2f}" for time in times])
        self.find(".chart").send_keys(Keys.HOME, Keys.ARROW_RIGHT)
        self.assertRegex(self.each(".chart .tip")[0], f"^1 MiB.*predicted{times[1]:.3g} µs$")
        self.press("predicted")
        self.assertEqual(self.each(".series circle"), [])

        self.press("1 KiB")
        self.assertIn("Timeline of 1 KiB", self.each("h3"))
        pixels = lambda: self.each("canvas", "e.toDataURL()")
        whole = pixels()
        for change, undo in ((lambda: self.find(".timeline").send_keys("+", Keys.ARROW_RIGHT), "All"),
                             (lambda: self.press("critical path"), "critical path"),
                             (lambda: self.press("dark"), "light")):
            change()
            self.assertNotEqual(pixels(), whole)
            self.press(undo)
            self.assertEqual(pixels(), whole)

    def test_a_sweep_colours_the_slow_link(self):
        self.show("sim", write("ring.xml", ring(4)), "--bytes", "16M", "--slow", "gpu1-switch0=100%,1%")
        busy = lambda: [text.split(":")[0] for text in self.each(".link title") if re.search(r": 9\d%", text)]
        self.assertEqual(busy(), [])
        self.press("slow.gpu1-switch0=1%")
        self.assertEqual(busy(), ["gpu1 → switch0"])

    def test_plans_are_listed_filtered_and_compared(self):
        write("many/ring.json", ring(4, "json"))
        write("many/ring.xml", ring(4))
        write("many/racy.json", racy())
        write("many/cut.json", "{")
        self.show("many", status=2)
        listed = lambda: self.each(".plans tr:not([hidden]) a")
        self.assertEqual(listed(), ["cut.json", "racy.json", "ring.json", "ring.xml"])
        self.assertEqual(self.each(".legend button"), ["ring.json", "ring.xml"])
        self.press("2 proved")
        self.find("input").send_keys("XML")
        self.assertEqual(listed(), ["ring.xml"])
        self.press("ring.xml")
        self.assertEqual(self.each("h1"), ["many/ring.xml"])
        self.browser.back()
        self.assertEqual(listed(), ["ring.xml"])

    def test_a_replay_sets_measured_beside_predicted(self):
        self.show("replay", write("ring.xml", ring(2)), "--bytes", "1K,4K", "--topology", "h200", "--samples", "1")
        self.assertEqual([name.strip() for name in self.each(".legend button")], ["measured", "predicted"])
        self.assertEqual(self.each("td:nth-child(7)"), ["0", "0"])

    def test_a_suite_shows_its_faults_budgets_and_earlier_times(self):
        write("gate/ring.xml", ring(4))
        budgets = "[{plans: ring.xml, sizes: 1K, max_time: 1us}]"
        suite = write("gate/suite.yml", "schema: 1\nplans: [ring.xml]\nsizes: 1K:4K\ntopology: h200\nbaseline: old.json\n")
        planverify("check", suite, "--update-baseline")
        write("gate/racy.json", racy())
        write(suite, Path(suite).read_text().replace("[ring.xml]", "[ring.xml, racy.json, absent]") + f"budgets: {budgets}")
        self.show("check", suite, status=2)
        self.assertEqual(self.each(".finding .badge"), ["no-match"])
        self.assertEqual(self.each(".plans td:first-child"), ["failed", "failed"])
        self.press("racy.json")
        self.assertEqual(self.arrows(), ["conflicts", "lacks", "orders"])
        self.press("Next")
        self.assertEqual(self.each(".finding .badge"), ["budget"])
        self.assertIn("before", self.each(".legend button"))
        self.show("check", write(suite, "schema: 1\nplan: ring.xml"), status=2)
        self.assertEqual(self.each(".badge"), ["invalid", "invalid"])

    def test_hostile_names_stay_text(self):
        markup = "</script><b id=injected>"
        write(f"odd/{markup}.json", racy().replace('"name": "put"', f'"name": "put", "remark": "{markup}"'))
        write(f"odd/{HOSTILE}.xml", ring(2))
        write(os.fsdecode(b"odd/\xff.json"), json.dumps({"gpus": markup}))
        machine = write("machine.json", json.dumps({"schema": 1, "extends": "h200", "name": markup}))
        self.show("odd", "--topology", machine, status=2)
        names = ["\ufffd.json", markup + ".json", HOSTILE.replace("\n", "\\n") + ".xml"]
        self.assertEqual(self.each(".plans a"), names)
        self.press(names[1])
        self.press("In the file")
        self.assertIn(markup, self.each(".excerpt")[0])
        self.assertIn(markup, self.each("h2 small")[1])
        self.press("Next")
        self.assertEqual(self.browser.title, f"odd/{names[2]}: proved · planverify")
        self.assertEqual(self.each("img, #injected"), [])

        self.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": True})
        self.browser.refresh()
        self.browser.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": False})
        self.assertIn(f"odd/{markup}.json: faulty\nerror[race]", self.each("#plain pre")[0])
        self.assertEqual(self.each("img, #injected"), [])

    def test_256_ranks_fit_a_small_page_and_a_narrow_window(self):
        self.resize(360)
        plan = write("big.xml", planverify("gen", "tree", "--ranks", "256", "--format", "xml"))
        self.show("sim", plan, "--bytes", "1M")
        self.assertLess(self.size, 500_000)
        self.assertEqual(len(self.each(".heat div:nth-of-type(1) span")), 32)
        self.assertTrue(self.each("html", "e.scrollWidth <= e.clientWidth")[0])

    def test_the_same_run_gives_the_same_file_and_a_failed_one_leaves_it(self):
        plan = write("racy.json", racy())
        for page in ("a.html", "b.html"):
            planverify(plan, "--html", page, status=1)
        planverify(plan, "--html", "b.html", "--topology", "absent", status=2)
        self.assertEqual(Path("a.html").read_bytes(), Path("b.html").read_bytes())
        self.assertEqual(planverify(plan, "--html", "absent/c.html", status=2), "")
        planverify("--html", plan, plan, status=2)
        self.assertEqual(Path(plan).read_text(), racy())


unittest.main()
