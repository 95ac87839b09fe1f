import pytest

BUSY = {
    "save_steps": 100,
    "swap_steps": 30,
    "team_change": 200,
    "window": 2,
    "matchmaker": "prioritized",
    "opponents": ["random", "mcts:3"],
    "exploiters": 1,
    "opening_moves": 2,
    "measure_steps": 300,
    "measure_games": 4,
    "exploitability": False,
}


@pytest.mark.parametrize("asymmetric", [False, True])
def test_a_league_resumed_again_and_again_ends_as_the_unbroken_one(
    league, two_behaviors, asymmetric
):
    agents = two_behaviors if asymmetric else None

    def start():
        return league("tic_tac_toe", BUSY, agents=agents, max_steps=400)

    whole = start()
    broken = start()
    for number, _ in enumerate(whole.rounds(steps=6)):
        if number % 7 == 0:
            broken = start().resume_from(broken)
        broken.round(steps=6)
        for name, trainer in whole.trainers.items():
            assert broken.trainers[name].readings() == trainer.readings()
    assert broken.controller.state_dict() == whole.controller.state_dict()
    assert broken.stored(broken.state()["trainers"]) == whole.stored(whole.state()["trainers"])


@pytest.mark.parametrize("reports_results", [True, False])
def test_a_trainers_state_changes_only_with_its_steps(league, two_behaviors, reports_results):
    settings = BUSY if reports_results else {"save_steps": 200, "swap_steps": 10, "window": 1}
    agents = two_behaviors if reports_results else None
    run = league("tic_tac_toe", settings, agents=agents, max_steps=400)
    run.env.reports_results = reports_results
    run.controller.describe(run.env.sides, reports_results)
    seen = {(name, 0): run.stored(trainer.state_dict()) for name, trainer in run.trainers.items()}
    for _ in run.rounds(steps=12):
        for name, trainer in run.trainers.items():
            state = run.stored(trainer.state_dict())
            assert seen.setdefault((name, trainer.steps), state) == state


def test_a_trainer_loads_without_its_league(league):
    run = league("tic_tac_toe", BUSY, max_steps=400)
    fresh = league("tic_tac_toe", BUSY, max_steps=400)
    run.run()
    saved = run.trainers["player"]
    loaded = fresh.trainers["player"]
    loaded.load_state_dict(saved.state_dict())
    assert loaded.steps == saved.steps
    assert loaded.window == saved.window
    assert saved.state_dict().keys() - saved.trainer.state_dict().keys() == {"snapshots"}
