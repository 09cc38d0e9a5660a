"""How the champions are trained. Each stage starts from the driver of the one before.

Pace is learned best alone and with a sharp loss, which traffic drowns. So a driver first learns to get round, then to
be quick alone, then quick in traffic, then to heed the warnings of a collision, the road's edge and a spin. The last
two stages each bring new tracks, which are narrow and have a chicane or close walls.
"""

STOCK = "g-track-1 g-track-2 aalborg alpine-1 brondehach corkscrew e-track-1 e-track-2 e-track-4 e-track-6".split()
STOCK += ["eroad", "forza", "ole-road-1", "wheel-1", "mixed-2", "dirt-6", "michigan", "e-track-5"]
# The numbers of each stage's generated tracks.
GENERATED = [
    *4 * [" ".join(map(str, range(24)))],
    "25 28 30 31 34 39 40 45 50 55 57 60 63 64 65 66 67 72 73 75 76 79 80 81 82 85 87 88 90 91 96 97 100 102 108 "
    "112 113 114 120 121 122 127 130 134 137",
    "141 144 146 148 160 161 163 166 167 169 173 180 182 183 187 189 190 192 197 198 199 201 204 205 208 212 214 "
    "215 221 227 229 232 234 235 242 245 249 250 251 255 256 257 260 261 262",
]
# Only the starting and the last weights are tried: over so many tracks, which trial crashes least is chance.
COMMON = "--loop.cars 126 --loop.trial-every 100000000 --learner.weight-decay 0.003 --seed 0"
BOLD = "--config benchmarks/stages/bold.toml"
OW1 = "--car car1-ow1 --interface.planned-downforce 1.7 --interface.shift-slip 0.23 --interface.steering-fade 100"
OW1_QUICK = f"{OW1} --interface.control-period 0.06 --learner.n-step 5"  # at 0.1 s its steering oscillates
OW1_CAREFUL = f"--config benchmarks/stages/short-steps.toml {OW1_QUICK}"
ON_NEW_TRACKS = (
    "--steps 1800000 --loop.learning-starts 50000 --learner.rate 1.5e-3 --learner.actor-rate 4e-4 "
    "--noise.sigma 0.15 0.35 --episode.sketch-share 0.15"
)
LAST = f"{ON_NEW_TRACKS} --learner.gamma 0.98 --learner.smoothness 0.25 --episode.retries 0.4 --episode.margin 1.5"
OW1_LAST = (
    f"{OW1_CAREFUL} {ON_NEW_TRACKS} --learner.gamma 0.985 --learner.smoothness 0.3 --episode.retries 0.5 "
    "--episode.margin 1.6 --episode.reward-terms.margin -3 --learner.saturation-cost 0.005"
)

STAGES = {
    "champion": [
        f"{BOLD} --steps 900000 --learner.huber-delta 3 --learner.gamma 0.985",
        f"{BOLD} --steps 400000 --episode.ghosts 0 --learner.huber-delta 0.4 --learner.gamma 0.98 --episode.margin 1 "
        "--interface.planned-grip 1.5 --loop.learning-starts 20000 --learner.smoothness 0.1",
        f"{BOLD} --steps 2400000 --learner.huber-delta 0.8 --learner.gamma 0.985 --loop.learning-starts 40000 "
        "--learner.smoothness 0.12 --learner.rate 2e-3 --learner.actor-rate 5e-4 --noise.sigma 0.17 0.4 "
        "--episode.sketch-share 0.15",
        "--steps 800000 --learner.gamma 0.98 --loop.learning-starts 30000 --learner.smoothness 0.25 "
        "--learner.rate 1.5e-3 --learner.actor-rate 4e-4 --noise.sigma 0.15 0.35 --episode.sketch-share 0.15 "
        "--episode.retries 0.4",
        LAST,
        LAST,
    ],
    "champion-ow1": [
        f"{BOLD} {OW1} --steps 900000 --learner.huber-delta 3 --learner.gamma 0.985",
        f"{BOLD} {OW1_QUICK} --steps 900000 --episode.ghosts 0 --learner.huber-delta 0.3 --learner.gamma 0.988 "
        "--episode.margin 1 --episode.reward-terms.margin -2.5 --loop.learning-starts 20000 --learner.smoothness 0.2",
        f"{BOLD} {OW1_QUICK} --steps 3000000 --learner.huber-delta 0.8 --episode.margin 1.4 "
        "--episode.reward-terms.margin -3 "
        "--loop.learning-starts 40000 --learner.smoothness 0.2 --learner.rate 2e-3 --learner.actor-rate 5e-4 "
        "--noise.sigma 0.15 0.4 --episode.sketch-share 0.15",
        f"{OW1_CAREFUL} --steps 1600000 --learner.gamma 0.985 --episode.margin 1.6 --episode.reward-terms.margin -3 "
        "--loop.learning-starts 30000 --learner.smoothness 0.3 --learner.rate 1.5e-3 --learner.actor-rate 4e-4 "
        "--noise.sigma 0.15 0.35 --episode.sketch-share 0.15 --episode.retries 0.5 --learner.saturation-cost 0.005",
        OW1_LAST,
        OW1_LAST,
    ],
}


def stage_commands(name: str) -> list[str]:
    """The last has no --out."""
    commands = []
    for number, flags in enumerate(STAGES[name], 1):
        tracks = " ".join(STOCK + [f"generated-{own}" for own in GENERATED[number - 1].split()])
        start = f" --start-from runs/stage-{number - 1}" if number > 1 else ""
        out = f" --out runs/stage-{number}" if number < len(STAGES[name]) else ""
        commands.append(f"train race-any-track --track {tracks} {COMMON} {flags}{start}{out}")
    return commands
