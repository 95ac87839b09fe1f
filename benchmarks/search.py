"""What AlphaZero reaches against `mcts:1000`, and what its search costs.

Training uses every core. With --results-dir the runs are kept, and one that is there already is
only scored. --steps replaces the length that the starter or the example chooses.

The case `connect_four` also counts errors on the solved positions of --positions: a file with
tab-separated columns `set`, `moves` and `right`, the last two as digits from 0 to 6.
"""

import argparse
import contextlib
import csv
import functools
import sys
import time
from pathlib import Path

import numpy as np
import pyspiel
from command_line import EXAMPLES
from harness import QUIET, Figures, logged_rows, main, new_run_path

import sparring
from sparring.discovery import discover
from sparring.games.uct import uct_move
from sparring.search.gumbel import gumbel_search
from sparring.search.player import Budget
from sparring.tools.entrants import build_player
from sparring.training import Matchup, Plan, play
from sparring.training.threads import one_thread

STARTERS = {
    "breakthrough": "game:breakthrough:Breakthrough",
    "dice_hex": "game:dice_hex:DiceHex",
    "trails": "game:trails:Trails",
    "othello": "openspiel:othello",
}


def trained(name: str, seed: int, options: argparse.Namespace) -> Path:
    path = options.results_dir / f"{name}-{seed}" if options.results_dir else new_run_path(name)
    if not path.exists():
        sparring.train(
            None if name in STARTERS else EXAMPLES / f"{name}_search.yaml",
            env=STARTERS.get(name),
            max_steps=options.steps,
            results_dir=path.parent,
            run_id=path.name,
            seed=seed,
            overrides=QUIET,
        )
    return path


def against_mcts(run: Path, simulations: int, games: int) -> Figures:
    """The agent takes each seat equally often, and `mcts:1000` all the others."""
    registry = discover()
    env = sparring.load_trainer(run).context.make_env(games // 2)
    with contextlib.closing(env), one_thread():
        env.reset(0)
        budget = Budget(simulations=simulations)
        agent = build_player(str(run), env, registry, deterministic=True, budget=budget)
        bot = build_player("mcts:1000", env, registry, deterministic=True)
        (behavior,) = agent
        actors = {"agent": agent[behavior], "bot": bot[behavior]}

        leads = []
        for side in env.sides:
            plan = Plan(actors=actors, seats={behavior: "bot"}, matchups=[Matchup({side: "agent"})])
            for game in play(env, plan, episodes=games // len(env.sides), seed=side[1]).games:
                others = [score for team, score in game.scores.items() if team != side[1]]
                leads.append(np.sign(game.scores[side[1]] - max(others)))
    wins, draws, losses = (leads.count(lead) for lead in (1, 0, -1))
    score = (wins + draws / 2) / len(leads)
    return {"score": round(score, 3), "wins": wins, "draws": draws, "losses": losses}


def solved_errors(run: Path, positions: Path) -> Figures:
    """The percentage of moves that throw away a win or a draw, in all and by set."""
    with positions.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    game = pyspiel.load_game("connect_four")
    states = [game.new_initial_state() for _ in rows]
    for state, row in zip(states, rows, strict=True):
        for column in row["moves"]:
            state.apply_action(int(column))

    moves = sparring.load_agent(run, simulations=600).predict_batch(states)
    errors = np.array(
        [str(move) not in row["right"] for move, row in zip(moves, rows, strict=True)]
    )
    sets = np.array([row["set"] for row in rows])
    by_set = {
        str(name): round(100 * errors[sets == name].mean(), 1) for name in dict.fromkeys(sets)
    }
    return {"errors": round(100 * errors.mean(), 2), "errors_by_set": by_set}


def strength(name: str, options: argparse.Namespace, seed: int) -> Figures:
    run = trained(name, seed, options)
    last = logged_rows(run)[-1]
    figures = {"steps": last["step"], "seconds": round(last["Time/Seconds"])}
    simulations = 600 if name == "connect_four" else 400
    if options.games:
        figures |= against_mcts(run, simulations, options.games)
    if name == "connect_four" and options.positions:
        figures |= solved_errors(run, options.positions)
    return figures


class Stopwatched:
    """Adds up the time that is spent in another object's methods."""

    def __init__(self, inner: object) -> None:
        self.inner = inner
        self.seconds = 0.0
        self.rows = 0

    def __getattr__(self, name: str) -> object:
        def timed(*arguments: object) -> object:
            start = time.perf_counter()
            result = getattr(self.inner, name)(*arguments)
            self.seconds += time.perf_counter() - start
            self.rows += len(getattr(result, "states", ()))
            return result

        return timed


def costs(name: str, options: argparse.Namespace, seed: int) -> Figures:
    """Microseconds for each leaf of a training search, and seconds for one move at play time."""
    run = trained(name, seed, options)
    trainer = sparring.load_trainer(run).trainer
    with contextlib.closing(trainer.context.make_env(256)) as env, one_thread():
        (movers,) = env.reset(0).deciding.values()
        states = [env.native_view(slot) for slot in movers.slot]
        # The first search loads the kernels.
        gumbel_search(states, trainer.simulator, trainer.policy, 24, seed)
        rules = Stopwatched(trainer.simulator)
        network = Stopwatched(trainer.policy)
        start = time.perf_counter()
        for repeat in range(20):
            gumbel_search(states, rules, network, 24, repeat)
        own_seconds = time.perf_counter() - start - rules.seconds - network.seconds

    agent = sparring.load_agent(run, simulations=400)
    start = time.perf_counter()
    for state in states[:10]:
        agent.predict(state)
    move_seconds = (time.perf_counter() - start) / 10
    parts = {"rules": rules.seconds, "network": network.seconds, "own": own_seconds}
    leaf = {part: round(1e6 * seconds / rules.rows, 1) for part, seconds in parts.items()}
    return {"leaf_microseconds": leaf, "move_seconds": round(move_seconds, 3)}


def equivalence(seed: int) -> Figures:
    """The score of our `mcts:100` against OpenSpiel's own, in Connect Four."""
    from sparring.envs.openspiel.plain_view import PlainView

    game = pyspiel.load_game("connect_four")
    rng = np.random.default_rng(seed)
    rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
    theirs = pyspiel.MCTSBot(game, rollouts, 2.0, 100, 1000, True, seed, False)
    returns = []
    for number in range(400):
        state = game.new_initial_state()
        while not state.is_terminal():
            is_ours = state.current_player() == number % 2
            move = uct_move(PlainView(state), 100, rng) if is_ours else theirs.step(state)
            state.apply_action(move)
        returns.append(state.returns()[number % 2])
    return {"score": round((1 + np.mean(returns)) / 2, 3), "games": len(returns)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--positions", type=Path)
    parser.add_argument("--results-dir", type=Path)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--games", type=int, default=120)
    options, words = parser.parse_known_args()
    sys.path.append(str(EXAMPLES / "games"))

    cases = {"equivalence": equivalence}
    for name in ("connect_four", *STARTERS):
        cases[name] = functools.partial(strength, name, options)
        cases[f"{name}_costs"] = functools.partial(costs, name, options)
    main(cases, __doc__, words)
