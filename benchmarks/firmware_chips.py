"""Link C for a microcontroller, and run it in an emulator. The tests use this too."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

CORES = {
    "M0+": ["-mcpu=cortex-m0plus", "-mthumb"],
    "M4F": ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"],
}
AVR = ["avr-gcc", "-mmcu=atmega328p"]
SMALL = ["-Os", "-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
HAS_ARM = bool(shutil.which("arm-none-eabi-gcc") and find_spec("unicorn"))
HAS_AVR = bool(shutil.which("avr-gcc") and shutil.which("simavr"))
_FLASH, _RAM, _SIZE = 0x8000, 0x2000_0000, 0x100_0000
_INPUTS, _OUTPUTS, _STACK_TOP, _RETURN = _RAM + 0x80_0000, _RAM + 0x90_0000, _RAM + _SIZE, 0x100


@dataclass(frozen=True)
class Run:
    outputs: np.ndarray
    returned: np.ndarray
    flash: int  # bytes, with all that the libraries add
    stack: int
    instructions: float  # the mean for one row
    symbols: list[str]


def on_cortex(source, entry, core, rows, n_outputs=1, flags=()):
    """Call `entry(x, out)` on each row. The outputs have the rows' type."""
    import unicorn
    from unicorn import arm_const as arm

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source)

        def output(*command):
            return subprocess.check_output(command, cwd=folder, text=True)

        link = ["-nostartfiles", "--specs=nano.specs", "--specs=nosys.specs", f"-Wl,-e,{entry}"]
        link += [f"-Wl,-Ttext={_FLASH:#x}", "-lm"]
        output("arm-none-eabi-gcc", *CORES[core], *SMALL, *flags, "model.c", *link)
        output("arm-none-eabi-objcopy", "-O", "binary", "a.out", "image")
        text, data = map(int, output("arm-none-eabi-size", "a.out").splitlines()[1].split()[:2])
        symbols = re.findall(r"^(\w+) \w (\S+)", output("arm-none-eabi-nm", "a.out"), re.MULTILINE)
        image = Path(folder, "image").read_bytes()
    start = next(int(address, 16) for address, name in symbols if name == entry)
    chip = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    chip.ctl_set_cpu_model(arm.UC_CPU_ARM_CORTEX_M4)  # which runs an M0+'s instructions too
    chip.mem_map(0, _SIZE)
    chip.mem_map(_RAM, _SIZE)
    chip.mem_write(_FLASH, image)
    count, paint = 0, b"\xa5" * 0x10000

    def step(*_):
        nonlocal count
        count += 1

    chip.hook_add(unicorn.UC_HOOK_CODE, step)
    chip.mem_write(_STACK_TOP - len(paint), paint)
    outputs, returned = [], []
    for row in rows:
        chip.mem_write(_INPUTS, row.tobytes())
        registers = (arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R1, arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR)
        for register, value in zip(
            registers, (_INPUTS, _OUTPUTS, _STACK_TOP, _RETURN | 1), strict=True
        ):
            chip.reg_write(register, value)
        chip.emu_start(start | 1, _RETURN)
        outputs.append(np.frombuffer(chip.mem_read(_OUTPUTS, n_outputs * row.itemsize), row.dtype))
        returned.append(chip.reg_read(arm.UC_ARM_REG_R0))
    stack = len(bytes(chip.mem_read(_STACK_TOP - len(paint), len(paint))).lstrip(paint[:1]))
    names = [name for _, name in symbols]
    return Run(np.array(outputs), np.array(returned), text + data, stack, count / len(rows), names)


_AVR_MAIN = """
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
static const uint32_t rows[][WIDTH] PROGMEM = {ROWS};
static void put(uint8_t letter) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = letter; }
int main(void)
{
    UCSR0B = 1 << TXEN0;
    for (unsigned i = 0; i < sizeof rows / sizeof *rows; i++) {
        KIND x[WIDTH], out[OUTPUTS];
        memcpy_P(x, rows[i], sizeof x);
        ENTRY(x, out);
        for (unsigned j = 0; j < sizeof out; j++) {
            put('A' + (((uint8_t *)out)[j] >> 4));
            put('A' + (((uint8_t *)out)[j] & 15));
            if (j % 4 == 3)
                put('\\n');
        }
    }
    cli();
    sleep_mode();
}
"""


def on_avr(source, entry, rows, n_outputs=1):
    """Return the outputs on an ATmega328P, and the bytes of RAM that the program's data take."""
    words = ",".join(
        "{" + ",".join(f"{own}UL" for own in row) + "}" for row in rows.view(np.uint32)
    )
    names = {"ROWS": words, "WIDTH": rows.shape[1], "OUTPUTS": n_outputs, "ENTRY": entry}
    names["KIND"] = "float" if rows.dtype.kind == "f" else "int32_t"
    main = re.sub("|".join(names), lambda found: str(names[found[0]]), _AVR_MAIN)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source + main)
        subprocess.run([*AVR, *SMALL, "-std=gnu99", "model.c"], cwd=folder, check=True)
        sizes = subprocess.check_output(["avr-size", "a.out"], cwd=folder, text=True)
        command = ["simavr", "-m", "atmega328p", "-f", "16000000", "a.out"]
        printed = subprocess.check_output(
            command, cwd=folder, stderr=subprocess.STDOUT, timeout=120
        )
    digits = np.frombuffer(b"".join(re.findall(b"[A-P]{8}", printed)), np.uint8) - ord("A")
    outputs = (digits[::2] * 16 + digits[1::2]).view(rows.dtype).reshape(len(rows), n_outputs)
    return outputs, sum(map(int, sizes.splitlines()[1].split()[1:3]))
