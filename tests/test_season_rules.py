"""A season's file and its rules, without any race."""

import pytest
from helpers import ROOT

from racer.consent import trusting
from racer.seasons.folder import log_file, race_file
from racer.seasons.results import DID_NOT_START, QUALIFYING, RETIRED, Fixture, RaceResult, TeamResult
from racer.seasons.rules import Round, standings_of
from racer.seasons.season import read_season
from sim_bridge.torcs.results import Lap

POINTS = (25, 18, 15, 12, 10, 8, 6, 4, 2, 1)
HEAD = 'car = "car1-trb1"\ntracks = ["e-track-5"]\nlaps = 1\n'


def qualified(*results):
    races = [RaceResult(Fixture(1, QUALIFYING, (own.team,)), (own,)) for own in results]
    return Round(1, 8, 0, races)


def timed(team, time, valid=True):
    return TeamResult(team, "finished", 1, laps=(Lap(time, valid),), best_lap=time if valid else None)


def raced(fixture, retiring=()):
    """In grid order."""
    finishers = [team for team in fixture.grid if team not in retiring]
    results = [TeamResult(team, "finished", position) for position, team in enumerate(finishers, 1)]
    return RaceResult(fixture, (*results, *(TeamResult(team, RETIRED) for team in fixture.grid if team in retiring)))


def whole_round(teams, out_in_heat=(), out_in_final=()):
    round = qualified(*(timed(team, 30 + rank) for rank, team in enumerate(teams)))
    round.heats = [raced(fixture, out_in_heat) for fixture in round.heat_fixtures()]
    round.finals = [raced(fixture, out_in_final) for fixture in round.final_fixtures()]
    return round


def test_a_valid_lap_beats_a_void_one_which_beats_none():
    absent, retired = TeamResult("e", DID_NOT_START), TeamResult("d", RETIRED)
    round = qualified(absent, retired, timed("c", 20, valid=False), timed("b", 41), timed("a", 40))
    assert [own.team for own in round.qualifying_order()] == list("abcde")
    assert not round.heat_fixtures() and round.final_fixtures()[0].grid == tuple("abcd")


def test_equal_times_are_settled_by_lot_and_not_by_the_order_of_the_file():
    results = [timed(team, 40) for team in "abcdefgh"]
    assert qualified(*results).qualifying_order() == qualified(*results[::-1]).qualifying_order() != results


def test_twelve_teams_with_a_retirement_in_a_heat_and_one_in_the_final():
    round = whole_round("abcdefghijkl", out_in_heat="a", out_in_final="c")
    assert ["".join(heat.fixture.grid) for heat in round.heats] == ["adehil", "bcfgjk"]
    assert "".join(round.finals[0].fixture.grid) == "bdcefhgi"
    table = standings_of("abcdefghijkl", [round], POINTS)
    assert [(own.team, own.points) for own in table] == list(zip("bdefhgijlkac", [*POINTS, 0, 0], strict=True))


@pytest.mark.parametrize("count", [1, 2, 8, 9, 17, 32, 33, 64])
def test_any_number_of_teams_has_heats_of_up_to_eight_whose_winners_reach_the_final(count):
    teams = [f"team {number}" for number in range(count)]
    round = whole_round(teams)
    sizes, final = [len(heat.teams) for heat in round.heats], round.finals[0].fixture.grid
    assert len(final) == min(count, 8) and {heat.teams[0].team for heat in round.heats} <= set(final)
    assert not sizes if count <= 8 else sum(sizes) == count and max(sizes) <= min(8, min(sizes) + 1)
    assert round.classified() == teams


def test_a_tie_goes_to_more_wins_and_then_to_the_latest_round():
    def order(*finals):
        return "".join(own.team for own in standings_of("abc", list(map(whole_round, finals)), (0.3, 0.2, 0.1)))

    assert (order("abc", "cba"), order("cba", "abc")) == ("cab", "acb")


def test_names_make_distinct_and_harmless_file_names():
    names = ["../x", "..\\x", "X", "x", "<script>", "=cmd", "CON", "日本", "中国", "a" * 100]
    fixtures = [Fixture(1, QUALIFYING, (name,)) for name in names]
    files = [name for own in fixtures for name in (race_file(own, ".rec"), log_file(own, own.grid[0]))]
    assert len(set(files)) == len(files)
    assert all(set(file.removeprefix("races/")) <= set("abcdefghijklmnopqrstuvwxyz0123456789-.") for file in files)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "needs a table [teams]"),
        ('tracks = ["e-track-5"]\nlaps = 1\n[teams]\na = "bt"', "needs car"),
        (HEAD + 'lap = 2\n[teams]\na = "bt"', "Did you mean laps"),
        (HEAD.replace("1\n", "0\n") + '[teams]\na = "bt"', "laps is 0"),
        (HEAD.replace("e-track-5", "e-trak-5") + '[teams]\na = "bt"', "Did you mean e-track-5"),
        (HEAD + 'points = [1, 2]\n[teams]\na = "bt"', "a list that falls"),
        (HEAD + '[teams]\na = "bt"\ntorcs = "1.3.4"', "Move it above"),
        (HEAD + '[teams]\na = { driver = "bt", colour = "red" }', "teams.a.colour"),
        (HEAD + '[teams]\na = { livery = "a.png" }', "has no driver"),
        (HEAD + '[teams]\n"a\\nb" = "bt"', "printable text"),
        (HEAD + '[teams]\na = "bt"\na = "berniw"', "not valid TOML"),
        (HEAD + "[teams]\n" + "".join(f'a{number} = "scripted"\n' for number in range(65)), "at most 64"),
        (HEAD + '[teams]\na = "berniw:1"', "a must race in car1-trb1"),
        (HEAD + '[teams]\na = "bt"\nb = "bt"', "b must race in car1-trb1"),
        (HEAD + '[teams]\na = "a.py"', "run the Python file"),
        (HEAD + '[teams]\na = { driver = " x=client:sh a.sh" }', "run the command 'sh a.sh'"),
        (HEAD + f'[teams]\na = {{ driver = "bt", livery = "{ROOT}/README.md" }}', "README.md"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_or_untrusted_season_is_refused_before_anything_is_written(text, message, tmp_path, refused):
    (tmp_path / "season.toml").write_text(text)
    assert message in refused("league", "season.toml", "--out", "out") and not (tmp_path / "out").exists()


def test_a_folder_with_other_files_is_left_alone(tmp_path, refused):
    (tmp_path / "season.toml").write_text(HEAD + '[teams]\na = "bt"')
    assert "not empty" in refused("league", "season.toml", "--out", ".")
    assert [file.name for file in tmp_path.iterdir()] == ["season.toml"]


def test_a_file_as_notepad_saves_it(tmp_path):
    text = HEAD.replace('["e-track-5"]', '"E-Track 5"') + '[teams]\n"Équipe-1" = " Champion "\n'
    (file := tmp_path / "season.toml").write_text(text, "utf-8-sig", newline="\r\n")
    season = read_season(file)
    assert season.tracks[0].name == "e-track-5" and not season.teams["Équipe-1"].absence


def test_paths_start_at_the_season_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with trusting():
        teams = read_season(ROOT / "examples/season/season.toml").teams
    assert teams["Careful"].livery and teams["Relay"].files == (ROOT / "examples/season/relay/client.py",)
    assert not any(team.absence for team in teams.values())
