"""Writes the table of docs/options.md from the options' declarations."""

from pathlib import Path

from trtfarm.options import OPTIONS

PAGE = Path(__file__).parents[2] / "docs" / "options.md"
HEADER = "| option | meaning | in the build key |\n|---|---|---|\n"


def row(name, option):
    flag = "plugin" if name == "plugins" else name.replace("_", "-")
    spelled = f"--{flag} {option.value.metavar}" if option.value.metavar else f"--{flag}"
    flags = f"`{spelled}`" + f", `--no-{flag}`" * option.negatable
    cells = (flags, option.help + " Repeatable." * option.value.repeatable, "yes" if option.in_key else "no")
    return f"| {' | '.join(cell.replace('|', chr(92) + '|') for cell in cells)} |\n"


def render():
    before, _, rest = PAGE.read_text().partition(HEADER)
    return before + HEADER + "".join(map(row, OPTIONS, OPTIONS.values())) + "\n" + rest.partition("\n\n")[2]


if __name__ == "__main__":
    PAGE.write_text(render())
