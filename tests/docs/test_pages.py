"""Each page's first example compiles or runs, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

ROOT = Path(__file__).parents[2]
PAGES = sorted((ROOT / "docs").rglob("*.md"))
# Other stages of CI run these, and the web stage the example in TypeScript.
STAGES = {"make test", "make size", "make differential", "make program"}
# For each compiled language: its lines that come before any function, a function, a file's name and a command.
COMPILED = {
    "c": ("#include", "int main(void) {{\n{}}}", "page.c", "cc -std=c99 -Werror -Iinclude -fsyntax-only"),
    "cpp": ("#include", "int main() {{\n{}}}", "page.cpp", "c++ -std=c++20 -Iinclude -fsyntax-only"),
    "dart": ("import", "Future<void> main() async {{\n{}}}", "page.dart", "bindings/dart/make compile"),
    "java": (
        "import",
        "class Page extends android.app.Activity {{{{\n{}}}}}",
        "Page.java",
        "bindings/java/make compile",
    ),
    "objc": ("#import", "int main(void) {{\n{}}}", "page.m", "bindings/objc/check-syntax"),
}


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "examples", folder / "examples")
    shutil.copy(next(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav")), folder / "talk.wav")
    for name in ("model.pt", "labels.txt", "picture.png"):
        shutil.copy(ROOT / "examples/fashion" / name, folder)
    shutil.copy(ROOT / "tests/fixtures/executorch/classifier.pte", folder / "model.pte")
    np.save(folder / "input.npy", np.zeros((1, 1, 28, 28), np.float32))
    # transformers takes a folder before a published name, so a small model stands in for the large one.
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=288, **sizes))
    for part in (model, transformers.AutoTokenizer.from_pretrained(ROOT / "tests/fixtures/tasks/chat")):
        part.save_pretrained(folder / "HuggingFaceTB/SmolLM2-135M-Instruct")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_first_example_works(page, folder):
    before, language, code = re.match(r"(.*?)```(\w+)\n(.*?)```", page.read_text(), re.DOTALL).groups()
    assert before.count("\n") <= 10, "the page must open with an example"
    if language in COMPILED:
        first, function, name, command = COMPILED[language]
        lines = code.splitlines(keepends=True)
        head, body = ("".join(line for line in lines if line.startswith(first) == at_top) for at_top in (True, False))
        (folder / name).write_text(head + function.format(body))
        subprocess.run([*command.split(), folder / name], cwd=ROOT, check=True)
    elif language != "ts" and code.strip() not in STAGES:
        program = {"python": [sys.executable], "sh": ["bash", "-e"]}[language]
        variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        subprocess.run([*program, "-c", code], cwd=folder, env=variables, check=True)


def anchors_in(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("*.md"), ROOT / "examples/README.md"], ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), f"{path}#{anchor}"
