"""Every training setting, documented where it is declared. Combinations that make no sense are refused here."""

import math
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from tyro.conf import OmitArgPrefixes, Suppress

from sim_bridge.engines.simulation import Simulation
from sim_bridge.errors import RacerError, require
from sim_bridge.task.episode import Episode
from sim_bridge.task.interface import Interface
from sim_bridge.torcs.install import has_engine


def _within(settings: Any, prefix: str, low: float, high: float, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        fits = all(low <= item <= high for item in (value if isinstance(value, tuple) else (value,)))
        require(fits, prefix + name, value, f"from {low:g} to {high:g}")


@dataclass(frozen=True)
class Network:
    hidden: tuple[int, ...] = (128, 128)
    """Widths of the hidden layers."""
    norm: Literal["none", "layer", "batch"] = "none"
    """Normalisation of the hidden layers."""
    init: Literal["uniform", "orthogonal", "xavier", "he"] = "uniform"
    """How the hidden layers' weights are drawn."""
    input_clip: float = 0.0
    """Normalise observations and goals by their running statistics, and clip them to this; 0 is off."""
    frame_stack: int = 1
    """Observations seen at once."""
    frame_skip: int = 1
    """Steps of the environment per action."""

    actor: str = ""
    """Your own torch module for the actor, as MODULE:NAME."""
    critic: str = ""
    """The same for the critic."""

    def __post_init__(self) -> None:
        require(0 < len(self.hidden) <= 16, "net.hidden", self.hidden, "1 to 16 widths")
        _within(self, "net.", 2, 8192, "hidden")
        _within(self, "net.", 1, 32, "frame_stack", "frame_skip")
        _within(self, "net.", 0, 1000, "input_clip")


@dataclass(frozen=True)
class Learning:
    algorithm: str = "td3"
    """td3, dqn, ppo, sac, or your own learner as MODULE:NAME."""
    gamma: float = 0.98
    """Discount per step."""
    n_step: int = 3
    """Rewards summed before bootstrapping (td3, dqn)."""
    batch_size: int = 256
    """Transitions per update."""
    rate: float = 1e-3
    """Adam's step size for critics and value functions."""
    actor_rate: float = 3e-4
    """Adam's step size for actors."""
    encoder_rate: float = 3e-4
    """Adam's step size for the picture encoder."""
    final_rate: float = 0.1
    """Share of those step sizes that is left at the end of the run."""
    weight_decay: float = 0.0
    """AdamW's decay of actors and critics. Without it their weights keep growing in a long run."""
    reward_scale: float = 1.0
    """Rewards are multiplied by this for learning."""
    gradient_clip: float = 0.0
    """Largest norm of a network's gradient; 0 is off."""
    tau: float = 0.02
    """How far target networks move per target update; 1 copies them."""
    target_every: int = 2
    """Updates between target updates."""
    critics: int = 2
    """Critics, of which the lowest gives the target (td3)."""
    actors: int = 1
    """Actors, among whose proposals the critics choose (td3)."""
    actor_every: int = 2
    """Updates between actor updates (td3)."""
    target_noise: float = 0.1
    """Spread of the noise on target actions, which is clipped at 2.5 times this (td3)."""
    saturation_cost: float = 0.0
    """Cost of an actor's squared output, before any tanh or clipping (td3, ppo)."""
    smoothness: float = 0.0
    """Cost of the actor's squared change of steering from the previous step, which it must see in motion (td3)."""
    huber_delta: float = 0.0
    """TD error, in scaled reward, beyond which the critics' loss is linear; 0 keeps it squared (td3)."""
    averaging: float = 0.0
    """Trials and drivers take the actor's running average over about this share of the updates so far; 0 is off."""
    crash_setback: float = 0.0
    """A crash is valued as having to drive this many seconds again; with 0 it is the end of all reward (td3, dqn)."""
    double: bool = False
    """The online network picks the next action, and the target network values it (dqn)."""
    atoms: int = 0
    """Atoms of a categorical value distribution (dqn: C51; ppo: the value head); 0 is a plain value."""
    support: tuple[float, ...] = ()
    """Lowest and highest atom, in scaled reward; by default they follow the rewards seen."""
    gae_lambda: float = 0.95
    """Decay of generalised advantage estimation (ppo)."""
    clip_range: float = 0.2
    """Clipping of the probability ratio; 0 is off (ppo)."""
    epochs: int = 10
    """Passes over each roll-out (ppo)."""
    entropy_bonus: float = 0.0
    """Weight of the policy's entropy (ppo)."""
    initial_spread: float = 1.0
    """Standard deviation that a Gaussian policy starts with (ppo)."""
    options: Suppress[dict[str, Any]] = field(default_factory=dict)
    """Further settings of your own learner."""

    def __post_init__(self) -> None:
        _within(
            self,
            "learner.",
            0,
            1,
            "gamma",
            "final_rate",
            "gae_lambda",
            "clip_range",
            "target_noise",
            "saturation_cost",
            "entropy_bonus",
            "weight_decay",
            "averaging",
        )
        _within(self, "learner.", 1e-9, 1, "rate", "actor_rate", "encoder_rate", "tau")
        _within(self, "learner.", 1, 64, "n_step", "critics", "actors", "epochs")
        _within(self, "learner.", 1, 1e6, "batch_size", "target_every", "actor_every")
        _within(self, "learner.", 1e-9, 1e6, "reward_scale", "initial_spread")
        _within(self, "learner.", 0, 1e6, "gradient_clip", "smoothness", "huber_delta")
        _within(self, "learner.", 0, 60, "crash_setback")
        require(self.atoms == 0 or 2 <= self.atoms <= 1001, "learner.atoms", self.atoms, "0, or from 2 to 1001")
        sound = len(self.support) == 2 and -math.inf < self.support[0] < self.support[1] < math.inf
        require(not self.support or sound, "learner.support", self.support, "a low and a higher number")


@dataclass(frozen=True)
class Replaying:
    capacity: int = 300_000
    """Transitions kept."""
    priority: float = 0.0
    """Exponent on the TD error in prioritised replay; 0 samples uniformly."""
    importance: float = 0.4
    """Exponent of the importance weights at the start; it rises to 1."""
    hindsight: Literal["none", "future", "final"] = "none"
    """Which achieved goals relabel an episode (goal environments)."""
    hindsight_goals: int = 4
    """Relabelled copies of each transition, with future."""

    def __post_init__(self) -> None:
        _within(self, "replay.", 0, 1, "priority", "importance")
        _within(self, "replay.", 1, 1e13, "capacity")
        _within(self, "replay.", 1, 64, "hindsight_goals")


@dataclass(frozen=True)
class Exploration:
    kind: Literal["ou", "gaussian", "pink", "red", "epsilon", "none"] = "ou"
    """Ornstein-Uhlenbeck, white, 1/f or 1/f² noise on the action, or a random action with probability epsilon."""
    sigma: tuple[float, ...] = (0.3,)
    """Standard deviation per action (steering, then throttle), on the scale -1 to 1. The last repeats."""
    theta: tuple[float, ...] = (3.0,)
    """OU's pull towards its mean per action, in 1/s. Outside TORCS a step counts as 0.1 s."""
    mean: tuple[float, ...] = (0.0,)
    """OU's mean per action."""
    epsilon: float = 1.0
    """Probability of a random action at the start, with the kind epsilon."""
    hold: float = 0.0
    """Seconds for which each draw is held."""
    spread: float = 0.0
    """Each car's noise is scaled by a number between 1 - spread and 1 + spread."""
    spread_by: Literal["car", "episode"] = "episode"
    """Whether that number is fixed per car or drawn per episode."""
    decay: Literal["linear", "exponential"] = "linear"
    """How the noise shrinks."""
    final: float = 0.2
    """Share of the noise, or of epsilon, that is left after the decay."""
    decay_share: float = 1.0
    """Share of the run that the decay takes."""
    warm_up: int = 1000
    """Steps of random actions at the start of a run without a saved driver."""

    def __post_init__(self) -> None:
        for name in ("sigma", "theta", "mean"):
            require(len(getattr(self, name)) > 0, f"noise.{name}", getattr(self, name), "one or more numbers")
        _within(self, "noise.", 0, 1, "epsilon", "spread", "final")
        _within(self, "noise.", 0, 1000, "sigma", "theta", "hold")
        _within(self, "noise.", -1, 1, "mean")
        _within(self, "noise.", 1e-6, 1, "decay_share")
        _within(self, "noise.", 0, 1e12, "warm_up")


@dataclass(frozen=True)
class Looping:
    kind: Literal["plain", "cem-rl", "dyna", "polish"] = "plain"
    """The outer loop."""
    cars: int = 32
    """Cars, or copies of the environment, per collector."""
    round_steps: int = 8
    """Steps of every car between exchanges with the learner; for ppo the roll-out, for cem-rl the generation."""
    updates_per_step: float = 0.0625
    """Updates per transition collected, above or below one (td3, dqn)."""
    learning_starts: int = 1000
    """Steps before the first update."""
    trial_laps: int = 5
    """Laps from the grid, without noise, by which the best driver is chosen."""
    trial_variants: int = 0
    """Further one-lap races per trial, with other fuel loads, flying starts and episode.late_replies."""
    trial_every: int = 0
    """Steps between trials; 0 chooses by the track and the number of cars."""
    checkpoint_every: float = 60.0
    """Seconds between checkpoints."""
    population: int = 8
    """Actors in a generation (cem-rl)."""
    population_spread: float = 0.01
    """Standard deviation added to the population's weights at the start (cem-rl)."""
    imagined_share: float = 0.25
    """Share of each batch that comes from the learned model (dyna)."""
    imagined_steps: int = 2
    """Length of an imagined roll-out (dyna)."""

    def __post_init__(self) -> None:
        _within(self, "loop.", 1, 4096, "cars", "trial_laps", "imagined_steps")
        _within(self, "loop.", 0, 1000, "trial_variants")
        _within(self, "loop.", 1, 1e5, "round_steps")
        _within(self, "loop.", 1e-6, 1000, "updates_per_step")
        _within(self, "loop.", 0, 1e12, "learning_starts", "trial_every")
        _within(self, "loop.", 0.01, 1e9, "checkpoint_every")
        _within(self, "loop.", 1e-6, 0.99, "population_spread", "imagined_share")
        require(
            self.population >= 2 and self.population % 2 == 0,
            "loop.population",
            self.population,
            "an even number, 2 or more",
        )


@dataclass(frozen=True)
class Config:
    preset: Suppress[str] = "fast"
    minutes: float = 2.0
    """Wall-clock minutes to train, unless steps is given."""
    steps: int = 0
    """Transitions to train for. The same seed and steps give the same driver."""
    seed: int = 0
    """Seed of all randomness."""
    env: str = ""
    """A Gymnasium id to train on in place of TORCS."""
    start_from: str = ""
    """A saved driver whose weights training starts from."""
    callbacks: tuple[str, ...] = ()
    """Your own functions, as MODULE:NAME, that follow the run and may stop it."""
    device: str = "cpu"
    """Where the learner runs: cpu, cuda or cuda:N."""
    threads: int = 1
    """CPU threads of the learner."""
    ray: str = ""
    """Collect on the Ray cluster at this address; local starts one."""
    collectors: int = 1
    """Collectors on Ray."""
    sim: Annotated[Simulation, OmitArgPrefixes] = field(default_factory=Simulation)
    interface: Interface = field(default_factory=Interface)
    episode: Episode = field(default_factory=Episode)
    net: Network = field(default_factory=Network)
    learner: Learning = field(default_factory=Learning)
    replay: Replaying = field(default_factory=Replaying)
    noise: Exploration = field(default_factory=Exploration)
    loop: Looping = field(default_factory=Looping)

    def __post_init__(self) -> None:
        _within(self, "", 0.001, 1e6, "minutes")
        _within(self, "", 0, 1e15, "steps")
        _within(self, "", 0, 2**32 - 1, "seed")
        _within(self, "", 1, 1024, "threads", "collectors")
        for senseless, reason in self._conflicts():
            if senseless:
                raise RacerError(reason)

    @property
    def racing(self) -> bool:
        return not self.env

    @property
    def in_torcs(self) -> bool:
        return self.racing or self.env.startswith("sim_bridge/")

    @property
    def step_seconds(self) -> float:
        return (self.interface.control_period if self.in_torcs else 0.1) * self.net.frame_skip

    @property
    def trial_variants(self) -> int:
        """Polish drives a trial's races beside its population, which needs at least four cars."""
        room = self.loop.cars // len(self.sim.track) - 4
        return min(self.loop.trial_variants, room) if self.loop.kind == "polish" else self.loop.trial_variants

    def resolved(self) -> "Config":
        """With tracks, car and files in their stored spelling. Unknown ones raise."""
        if not self.in_torcs or ((self.sim.connect or self.ray) and not has_engine()):
            return self
        return replace(self, sim=self.sim.resolved())

    def _conflicts(self) -> list[tuple[bool, str]]:
        learner, replay, loop = self.learner, self.replay, self.loop
        td3, dqn, ppo = (learner.algorithm == name for name in ("td3", "dqn", "ppo"))
        hindsight, cem, dyna = replay.hindsight != "none", loop.kind == "cem-rl", loop.kind == "dyna"
        polish = loop.kind == "polish"
        pictures = self.in_torcs and bool({"topdown", "camera"} & set(self.interface.observation))
        return [
            (
                not self.in_torcs and self.sim != Simulation(),
                "env replaces TORCS, so track, car and the other TORCS settings cannot go with it.",
            ),
            (self.collectors > 1 and not self.ray, "More than one collector needs Ray: add --ray local."),
            (
                bool(self.ray and self.sim.connect),
                "A remote server has room for one car, so connect cannot go with ray.",
            ),
            (
                bool(self.sim.connect) and (ppo or cem),
                "ppo and cem-rl drive many cars at once, so they cannot go with connect.",
            ),
            (not ppo and replay.capacity < learner.batch_size, "replay.capacity must be at least learner.batch_size."),
            (
                dqn and self.in_torcs and self.interface.actions != "discrete",
                "dqn needs interface.actions to be discrete.",
            ),
            (
                dqn and self.noise.kind not in ("epsilon", "none"),
                "dqn has no continuous action to add noise to: set noise.kind to epsilon.",
            ),
            (ppo and self.noise.kind != "none", "ppo explores by sampling its policy: set noise.kind to none."),
            (
                ppo and (replay.priority > 0 or hindsight),
                "ppo keeps no replay buffer, so replay.priority and replay.hindsight cannot go with it.",
            ),
            (ppo and learner.n_step > 1, "ppo looks ahead by learner.gae_lambda: set learner.n_step to 1."),
            (
                ppo and self.net.norm == "batch",
                "Batch norm would change ppo's probabilities between acting and learning: use layer.",
            ),
            (
                not td3 and (learner.actors > 1 or cem or dyna),
                "Several actors, cem-rl and dyna are built on td3: set learner.algorithm to it.",
            ),
            (not dqn and learner.double, "learner.double belongs to dqn. td3 has learner.critics for that purpose."),
            (td3 and learner.atoms > 0, "learner.atoms belongs to dqn and ppo."),
            (bool(learner.support) and not learner.atoms, "learner.support places atoms, so it needs learner.atoms."),
            (
                hindsight and self.racing,
                "Hindsight needs goals: set env to a goal environment, such as sim_bridge/TorcsStop-v0.",
            ),
            (
                hindsight and (learner.n_step > 1 or self.net.frame_stack > 1),
                "Hindsight relabels single steps: set learner.n_step and net.frame_stack to 1.",
            ),
            (
                cem and (learner.actors > 1 or self.net.norm == "batch"),
                "cem-rl evolves one actor's weights: use one actor and no batch norm.",
            ),
            (
                cem and loop.cars % loop.population > 0,
                "cem-rl shares the cars out evenly: make loop.cars a multiple of loop.population.",
            ),
            (
                dyna and (learner.n_step > 1 or replay.priority > 0),
                "dyna models single steps, sampled evenly: set learner.n_step to 1 and replay.priority to 0.",
            ),
            (
                polish and not (self.racing and td3 and learner.actors == 1 and self.net.norm != "batch"),
                "polish takes a racing driver of td3 or ddpg, with one actor and no batch norm.",
            ),
            (
                polish and loop.cars < 4 * len(self.sim.track),
                "polish races a variant in each car: make loop.cars at least 4 per track.",
            ),
            (polish and self.collectors > 1, "polish races one generation at a time: use one collector."),
            (dyna and pictures, "dyna's model predicts numbers, not pictures: observe without topdown and camera."),
        ]
