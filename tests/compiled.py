"""Call exported C as a user would: with the scales and offsets that its macros give."""

import re
import subprocess
from dataclasses import dataclass

import numpy as np

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-Wshadow"]
MISSING = -(2**31)
_MAIN = """
#include <stdio.h>
int main(void)
{
    KIND x[MODEL_N_INPUTS + 1], out[MODEL_N_OUTPUTS + 2] = {0};
    while (fread(x, sizeof x, 1, stdin)) {
        CALLS
        fwrite(out, sizeof out, 1, stdout);
    }
    return model_self_test();
}
"""


@dataclass(frozen=True)
class Export:
    """The source of a float or an integer export, with the default name."""

    source: str

    @property
    def suffix(self):
        return "i" if "model_predicti(" in self.source else "f"

    @property
    def stated_gaps(self):
        return np.array(re.findall(r"^ \* +out\[\d+\].*: (\S+)$", self.source, re.MULTILINE), float)

    def macro(self, name, default=None):
        found = re.search(rf"#define MODEL_{name} \(?([^)\n]+)", self.source)
        return float(found[1]) if found else default

    def units(self, side):
        places = range(int(self.macro(f"N_{side}S")))
        scales = [self.macro(f"{side}_SCALE_{at}", 1) for at in places]
        return np.array(scales), np.array([self.macro(f"{side}_OFFSET_{at}", 0) for at in places])

    def encode(self, values):
        scales, offsets = self.units("INPUT")
        scaled = np.ascontiguousarray((values - offsets) * scales)
        if self.suffix == "f":
            return scaled.astype(np.float32)
        whole = scaled.round().clip(MISSING + 1, -MISSING - 1)
        return np.nan_to_num(whole, nan=MISSING).astype(np.int32)

    def decode(self, raw):
        scales, offsets = self.units("OUTPUT")
        return raw / scales + offsets

    def run(self, raw, folder):
        """Return the outputs, the classes and the range checks. Undefined behaviour is an error."""
        calls = f"model_predict{self.suffix}(x, out);"
        for at, function in enumerate(
            [f"model_classify{self.suffix}", f"model_in_range{self.suffix}"]
        ):
            calls += f"out[MODEL_N_OUTPUTS + {at}] = {function}(x);" * (function in self.source)
        kind = "float" if self.suffix == "f" else "int32_t"
        (folder / "main.c").write_text(
            self.source + _MAIN.replace("KIND", kind).replace("CALLS", calls)
        )
        checked = ["-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
        command = ["gcc", "-std=c99", *STRICT, *checked, "-DMODEL_SELF_TEST", "main.c", "-lm"]
        subprocess.run(command, cwd=folder, check=True)
        padded = np.hstack([raw, np.zeros((len(raw), 1), raw.dtype)])
        printed = subprocess.check_output(folder / "a.out", input=padded.tobytes())
        found = np.frombuffer(printed, raw.dtype).reshape(len(raw), -1)
        return found[:, :-2], found[:, -2], found[:, -1] == 1
