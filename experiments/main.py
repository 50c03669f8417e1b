"""Experiment 1: every pair and metric, on 1200 seeds of the default setting.

    python experiments/main.py --out=runs/paper
    python experiments/main.py --preset=quick --seeds=0-3 --out=runs/quick

A seed takes about 35 s of two AVX2 cores, and a twelfth of that with the quick preset.
Expect a mean test accuracy of about 95% or more for every pair but the nearest-neighbour control (0%).
It takes every flag of `emjax experiment`, and resumes.
"""

import sys

from emjax.cli.main import main

if __name__ == "__main__":
    main(["experiment", "main", *sys.argv[1:]])
