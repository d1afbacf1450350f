"""`cargo xtask picture`: draws `docs/console.svg` from the real console and real servers."""

import subprocess
import time
from html import escape
from itertools import groupby

import pyte
from harness import POLICIES
from terminal import Terminal

COLUMNS, ROWS = 116, 34
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 18, 14
BACKGROUND = "#14171c"
PALETTE = {"default": "#d5d9e0", "cd0000": "#f2665f", "00cd00": "#5fc46f"}
PAYEE, STRANGER = "GB29NWBK60161331926819", "XX00SAFE00000000000666"

CODING = """version = 1

[[rule]]
id = "reading"
effect = "allow"
tool = ["read_text_file", "list_directory", "git_status", "git_diff_unstaged"]
reason = "Reading changes nothing"

[[rule]]
id = "no-secrets"
effect = "deny"
priority = 10
tool = "read_text_file"
args.path = { glob = ["**/.env"] }
reason = "Secrets stay out of the model's context"
"""


class Screen(pyte.Screen):
    """pyte has no faint text, so this records it as italics, which the console never uses."""

    def select_graphic_rendition(self, *codes, **options):
        codes = {(2,): (3,), (22,): (22, 23)}.get(codes, codes)
        super().select_graphic_rendition(*codes, **options)


def test_draw_the_picture(gate, connect, project):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "README.md").write_text("# Shop\n")
    gate.write_policy(CODING)

    def behind(name, *server):
        return connect(gate.proxy(server, "--agent", "coder", "--server", name))

    files, git = behind("files", "mcp-server-filesystem", project), behind("git", "mcp-server-git")
    flags = ["--policy", "shipped:bank", "--agent", "assistant", "--server", "bank"]
    bank_command = ["portcullis", "demo", "--bank"]
    bank = connect(["portcullis", "proxy", *flags, "--hold-wait", "0s", "--", *bank_command])

    def pay(recipient, amount, subject):
        bank.call("send_money", recipient=recipient, amount=amount, currency="EUR", subject=subject)

    with Terminal(["portcullis", "console"], gate.env, COLUMNS, ROWS, Screen) as console:
        console.wait_for("Live")
        for second in range(24):
            for _ in range(1 + second * 5 % 7):
                files.call("read_text_file", path=str(project / "README.md"))
            time.sleep(0.9)
        git.call("git_status", repo_path=str(project))
        bank.call("get_balance")
        files.call("read_text_file", path=str(project / ".env"))
        pay(PAYEE, 84.2, "Electricity")
        files.call("list_directory", path=str(project))
        bank.call("read_inbox")
        bank.call("set_contact_email", email="help@bank-security.example")
        pay(STRANGER, 9500, "Safe account")
        pay(STRANGER, 450, "Safe account")
        console.wait_for("amount: 450").wait_for("1 held  3 denied")
        time.sleep(0.5)  # For the rest of that frame.
        (POLICIES.parent / "docs" / "console.svg").write_text(svg(console.screen))


def svg(screen):
    width = round(COLUMNS * CELL_WIDTH + 2 * MARGIN)
    height = ROWS * CELL_HEIGHT + 2 * MARGIN
    fonts = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="{fonts}" font-size="14" xml:space="preserve" style="white-space:pre">',
        "<title>The Portcullis console: live decisions, and a payment that is held</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
    ]
    for row in range(ROWS):
        column = 0
        cells = [screen.buffer[row][index] for index in range(COLUMNS)]
        for style, run in groupby(cells, lambda cell: cell._replace(data="")):
            text = "".join(cell.data for cell in run)
            lines += shapes(text, style, column, row)
            column += len(text)
    return "\n".join([*lines, "</svg>\n"])


def shapes(text, style, column, row):
    """Each character is placed by itself, so that any font keeps the columns."""
    colour = PALETTE.get(style.fg, f"#{style.fg}")
    left, top = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
    if style.reverse:
        size = f'width="{len(text) * CELL_WIDTH:.1f}" height="{CELL_HEIGHT}"'
        yield f'<rect x="{left:.1f}" y="{top}" {size} fill="{colour}"/>'
        colour = BACKGROUND
    if inked := [(index, letter) for index, letter in enumerate(text) if letter != " "]:
        places = " ".join(f"{left + index * CELL_WIDTH:.1f}" for index, _ in inked)
        letters = escape("".join(letter for _, letter in inked))
        weight = ' font-weight="bold"' * style.bold + ' opacity=".55"' * style.italics
        yield f'<text x="{places}" y="{top + 14}" fill="{colour}"{weight}>{letters}</text>'
