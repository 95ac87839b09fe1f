"""Whether bfloat16, or playing one update ahead, harms what the examples learn.

Each case trains one example as it is, then with `torch_settings.precision: bfloat16`, and then with
`collector: overlapped`, and gives the greedy policy's score. Where the CPU lacks bfloat16, torch
emulates it: the numbers are the same kind, and only the speed says nothing.
"""

from functools import partial

from harness import Figures, evaluate, main, train_example

VARIANTS = {
    "float32": {},
    "bfloat16": {"torch_settings.precision": "bfloat16"},
    "overlapped": {"collector": "overlapped"},
}
EXAMPLES = ["cartpole", "memory", "lunar_lander", "pendulum_sac"]


def scores(example: str, seed: int) -> Figures:
    figures = {}
    for variant, overrides in VARIANTS.items():
        run = train_example(example, seed, {"torch_settings.threads": 1, **overrides})
        (result,) = evaluate(run.path).values()
        figures[variant] = round(result["mean_reward"], 2)
        figures[f"{variant}_seconds"] = round(run.seconds)
    return figures


if __name__ == "__main__":
    main({example: partial(scores, example) for example in EXAMPLES}, __doc__)
