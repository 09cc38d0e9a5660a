"""Every command's help leads with what most users need."""

import re

import pytest

from racer.cli import main


def flags_in_help(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    return re.findall(r"^[│ ] (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE)


@pytest.mark.parametrize("command", ["evaluate", "watch", "serve", "compare", "train", "sweep", "report", "imitate"])
def test_the_track_and_the_car_come_first(command, capsys):
    assert {"--track", "--car"} <= set(flags_in_help(command, capsys)[:3])


@pytest.mark.parametrize("command", ["evaluate", "watch", "replay"])
def test_the_lcd_comes_last(command, capsys):
    assert flags_in_help(command, capsys)[-4:] == ["--lcd", "--lcd-commands", "--lcd-baud", "--lcd-page-seconds"]
