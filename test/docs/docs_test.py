"""Holds the manual to the product: its commands run, its links lead somewhere, and its layers are the code's.

Usage: [PLANVERIFY=build/planverify] docs_test.py [Commands|Layers|Links]
docs/architecture.md describes the marks that a code block can have.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PLANVERIFY", ROOT / "build/planverify")).resolve()
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^<!-- (\w+):? *([^\n]*?) *-->\n+)?^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)


@dataclass
class Block:
    place: str
    mark: str
    detail: str
    language: str
    text: str


def blocks_of(page):
    text = page.read_text("utf-8")
    for match in BLOCK.finditer(text):
        line = text.count("\n", 0, match.start(3)) + 1
        yield Block(f"{page.relative_to(ROOT)}:{line}", *match.groups(""))


def prose_of(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def as_script(commands):
    """Stops at the first command whose status is not 0, or the one that its comment gives."""
    script = ["set -o pipefail"]
    for command in filter(str.strip, re.split(r"(?<!\\)\n", commands)):
        stated = re.search(r"#.*\bexits with (\d)", command)
        expected = stated[1] if stated else 0
        complaint = shlex.quote(f"{command}\nshould exit with {expected}, and exits with")
        script += [command, f"status=$?; ((status == {expected})) || {{ echo {complaint} $status; exit 1; }}"]
    return "\n".join(script)


class Commands(unittest.TestCase):
    def test_each_page_works_when_pasted_into_a_checkout(self):
        for page in PAGES:
            with self.subTest(page.name), tempfile.TemporaryDirectory() as folder:
                self.folder = Path(folder)
                self.copy_checkout()
                self.follow(page)

    def copy_checkout(self):
        shutil.copytree(ROOT / "plans/examples", self.folder / "plans/examples")
        shutil.copytree(ROOT / ".ci", self.folder / ".ci")
        shutil.copy(ROOT / "planverify.yml", self.folder)
        self.shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Start && "
                   "git update-ref refs/remotes/origin/main HEAD", "the checkout")

    def follow(self, page):
        printed = []
        for block in blocks_of(page):
            self.assertIn(block.mark, ("", "file", "output", "skip"), block.place)
            if block.mark == "file":
                (self.folder / block.detail).write_text(block.text, "utf-8")
            elif block.mark == "output":
                for line in block.text.splitlines():
                    self.assertTrue(line in printed, f"{block.place}: no command printed\n{line}\namong\n" +
                                    "\n".join(printed))
            elif block.mark == "skip":
                self.assertTrue(block.detail, f"{block.place}: say why the block cannot run")
                self.shell(f"bash -n -c {shlex.quote(block.text)}", block.place)
            elif block.language in ("sh", "bash", "shell"):
                printed = self.shell(as_script(block.text), block.place).splitlines()

    def shell(self, script, place):
        # A CI job's or a git hook's variables must not reach the commands.
        environment = {name: value for name, value in os.environ.items() if name.startswith(("LD_", "ASAN_"))}
        environment.update(PATH=f"{PROGRAM.parent}:{os.environ['PATH']}", HOME=str(self.folder))
        result = subprocess.run(["bash", "-c", script], cwd=self.folder, env=environment, timeout=120,
                                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                encoding="utf-8", check=False)
        if result.returncode != 0:
            self.fail(f"{place}:\n{result.stdout[-3000:]}")
        return result.stdout


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """The file and the anchor of each relative link and picture."""
    for link in re.findall(r'(?:\]\(|src=")(?!\w+:)([^)"\s]+)', prose_of(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


class Links(unittest.TestCase):
    def test_each_leads_to_a_file_and_a_heading(self):
        broken = [f"{page.name}: {target.name}#{anchor}" for page in PAGES for target, anchor in links_of(page)
                  if not target.exists() or (anchor and anchor not in anchors_of(target))]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self):
        self.assertEqual(set(PAGES[1:]) - {target for target, _ in links_of(PAGES[0])}, set())

    def test_each_source_that_a_page_names_exists(self):
        named = r"`((?:hwexec|models|plans|sim|test|tools|verify)/[\w/.-]*)`"
        missing = [f"{page.name}: {path}" for page in PAGES for path in re.findall(named, prose_of(page))
                   if not (ROOT / path).exists()]
        self.assertEqual(missing, [])


class Layers(unittest.TestCase):
    def setUp(self):
        section = prose_of(ROOT / "docs/architecture.md").split("\n## Layers\n")[1].split("\n## ")[0]
        self.patterns, self.allowed = {}, {}
        for name, files, _, others in re.findall(r"^\| \*\*(\w+)\*\* \|(.*)\|(.*)\|(.*)\|$", section, re.M):
            self.patterns.update({prefix.rstrip("*"): name for prefix in re.findall("`(.*?)`", files)})
            self.allowed[name] = set(re.findall(r"\w+", others))

    def layer_of(self, path):
        return self.patterns.get(max(filter(path.startswith, self.patterns), key=len, default=None))

    def test_each_rests_only_on_earlier_ones(self):
        names = list(self.allowed)
        for position, name in enumerate(names):
            self.assertLessEqual(self.allowed[name], set(names[:position]), name)

    def test_includes_run_only_the_documented_way(self):
        folders = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "CMakeLists.txt").read_text("utf-8"))
        sources = [file for folder in folders for file in (ROOT / folder).rglob("*")
                   if file.suffix in (".h", ".cpp", ".cu")]
        self.assertTrue(sources)
        wrong = []
        for source in sources:
            path = str(source.relative_to(ROOT))
            layer = self.layer_of(path)
            self.assertTrue(layer, f"{path} is in no layer")
            for header in re.findall(r'^\s*#\s*include [<"](.*?)[>"]', source.read_text("utf-8"), re.M):
                if ".." in header or self.layer_of(header) not in {None, layer, *self.allowed[layer]}:
                    wrong.append(f"{path} includes {header}")
        self.assertEqual(wrong, [])


if __name__ == "__main__":
    unittest.main()
