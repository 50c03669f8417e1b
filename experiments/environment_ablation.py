"""Experiment 2: one field of the game at a time, in 41 settings of 100 seeds.

    python experiments/environment_ablation.py --out=runs/paper
    python experiments/environment_ablation.py --preset=quick --seeds=0-3 --out=runs/quick

This is nearly all of the study's training. Two seeds of the quick preset take under an hour on two cores.
Expect the phrasebook agents to fail with Elman cells, cross-entropy and four symbols.
It takes every flag of `emjax experiment`, and resumes.
"""

import sys

from emjax.cli.main import main

if __name__ == "__main__":
    main(["experiment", "environment_ablation", *sys.argv[1:]])
