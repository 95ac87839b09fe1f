import re

import sparring


def test_lessons_reach_the_env_show_in_the_progress_lines_and_survive_a_resume(capsys):
    def lesson(prize):
        # Random play earns a third of the prize, so a lesson is passed once it has 32 episodes.
        criteria = {"behavior": "a", "threshold": prize / 10, "min_lesson_length": 32}
        return {"name": f"pays {prize}", "value": prize, "completion_criteria": criteria}

    def train(max_steps, **options):
        """Give the lessons and mean rewards of the progress lines, one for every 16 episodes."""
        behavior = {"hyperparameters": {"batch_size": 64, "buffer_size": 64}, "summary_freq": 64}
        config = {
            "environment": {"type": "gymnasium", "id": "sparring.testing:Discrete", "copies": 4},
            "behaviors": {"a": {**behavior, "max_steps": max_steps}},
            "environment_parameters": {
                "prize": {"curriculum": [lesson(1), lesson(10), {"name": "z", "value": 100}]}
            },
            "stats_writers": ["progress"],
        }
        sparring.train(config, seed=1, **options)
        lines = re.findall(r"reward +([\d.]+) +prize lesson (\d)", capsys.readouterr().out)
        lessons = [int(number) for _, number in lines]
        rewards = [float(reward) for reward, _ in lines]
        return lessons, rewards

    lessons, rewards = train(3 * 64)
    assert lessons == [0, 1, 1]
    assert rewards[0] <= 1 < rewards[2] <= 10
    lessons, rewards = train(5 * 64, resume=True)
    assert lessons == [2, 2]  # The 16 episodes from before the resume still count.
    assert 1 < rewards[0] <= 10 < rewards[1]
