"""The command line that was installed with the package."""

import json
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("penlight")


def output_of(*arguments, typed=""):
    return subprocess.run([PROGRAM, *arguments], input=typed, stdout=subprocess.PIPE, text=True, check=True).stdout


def json_of(*arguments):
    return json.loads(output_of(*arguments, "--json"))
