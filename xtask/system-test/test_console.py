"""The real console in a pseudo-terminal, beside a real client, proxy and server."""

import re
import signal

import pytest
from harness import PATIENCE, decision, text
from terminal import Terminal

POLICY = """version = 1

[[rule]]
id = "writes"
effect = "hold"
tool = "write_file"
risk = "high"
"""
BANNER = "EVERYTHING IS DENIED"


def console(gate, **env):
    command = ["portcullis", "console", "--policy", gate.policy]
    return Terminal(command, gate.env | env)


def test_a_held_write_happens_only_when_approved_in_the_console(gate, connect, project):
    gate.write_policy(POLICY)
    client = connect(gate.proxy(["mcp-server-filesystem", project], "--hold-wait", "5m"))
    wanted, unwanted = project / "wanted.txt", project / "unwanted.txt"
    with console(gate) as screen:
        screen.wait_for("Live")
        call = client.start_call("write_file", path=str(wanted), content="one\ntwo\x1b[2J")
        screen.wait_for("1 held call").press("2").wait_for(r"│ two\u{1b}[2J")
        screen.press("a").wait_for("Approve hold")
        assert b"\x07" in screen.output
        assert not wanted.exists()
        screen.press("\r")
        assert decision(call.result(PATIENCE)) is None
        assert wanted.read_text() == "one\ntwo\x1b[2J"

        call = client.start_call("write_file", path=str(unwanted), content="three")
        screen.wait_for("oldest first · 1").press("j").wait_for('"three"')
        screen.press("dNot that file\r")
        assert "Not that file" in text(call.result(PATIENCE))
        assert not unwanted.exists()

        screen.press("1").wait_for("1 allowed").press("q").assert_restored()
    gate.verify()


def test_a_broken_policy_raises_the_banner_and_is_mended_in_the_editor(gate, tmp_path):
    gate.write_policy(POLICY)
    # This editor reads the keyboard, as real ones do, and takes the line as a `sed` script.
    editor = tmp_path / "nano"
    editor.write_text(
        '#!/bin/sh\necho "editing at $1"; read -r script\n'
        'sed "$script" "$2" > "$2.new" && mv "$2.new" "$2"\n'
    )
    editor.chmod(0o755)
    broken = POLICY.replace('"hold"', '"hodl"')
    with console(gate, EDITOR=str(editor)) as screen:
        screen.press("3").wait_for("Hits for each rule").press("1").wait_for("Live")
        gate.write_policy(broken)
        screen.wait_for(BANNER).press("3").wait_for('5 │ effect = "hodl"')

        screen.press("e").wait_for("editing at +5").press("s/hodl/hold/; s/high/huge/\r")
        screen.wait_for("The edit does not load")
        assert gate.policy.read_text() == broken

        screen.press("\r").wait_for("editing at +7").press("s/huge/high/\r")
        screen.wait_for("Hits for each rule").wait_for(BANNER, shown=False)
        assert gate.policy.read_text() == POLICY

        screen.press("e").wait_for("editing at +1")
        gate.write_policy(POLICY + "# someone else's edit\n")
        screen.press("s/high/low/\r").wait_for("the file was changed meanwhile")
        assert gate.policy.read_text() == POLICY + "# someone else's edit\n"
        screen.press("q").assert_restored()


@pytest.mark.parametrize("ending", ["\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_the_terminal_is_restored_however_the_console_ends(gate, ending):
    gate.write_policy(POLICY)
    with console(gate) as screen:
        screen.wait_for("Live")
        if isinstance(ending, str):
            screen.press(ending)
        else:
            screen.process.send_signal(ending)
        screen.assert_restored()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_resizing_the_mouse_and_no_color(gate, no_color):
    gate.write_policy(POLICY)
    with console(gate, NO_COLOR=no_color) as screen:
        screen.wait_for("Live").resize(30, 8)
        screen.wait_for("The console needs").resize(120, 30)
        screen.wait_for("S stop all").press("\x1b[<0;13;1M").wait_for("No call is waiting")
        assert bool(re.search(rb"\x1b\[[34]8;", screen.output)) == (not no_color)


def test_a_reload_shows_what_it_lets_through_and_which_claim_it_breaks(gate):
    def payments_up_to(most):
        rule = f"id = 'small', effect = 'allow', tool = 'pay', args.amount.max = {most}"
        claim = "id = 'large', tool = 'pay', args.amount.above = 500, at_least = 'hold'"
        gate.write_policy(f"version = 1\nrule = [{{ {rule} }}]\nclaim = [{{ {claim} }}]\n")

    payments_up_to(500)
    with console(gate) as screen:
        screen.wait_for("Live").press("3").wait_for("1/1 proven").resize(120, 50)
        payments_up_to(900)
        screen.wait_for("refuted large").wait_for("looser").wait_for('such as {"')
        payments_up_to(100)
        screen.wait_for("1/1 proven").wait_for("nothing")
