"""A control for "repetition matters": is it the repeats, or the message's length?

    python experiments/repetition.py --out=runs/paper
    python experiments/repetition.py --preset=quick --seeds=0-3 --out=runs/quick

It trains both readouts, and sends one copy of each morpheme with and without filling the message.
A seed of each readout takes about two minutes of two AVX2 cores. docs/fitted-agents.md has the result.
It takes every flag of `emjax experiment`, and resumes.
"""

import sys

from emjax.cli.main import main

if __name__ == "__main__":
    main(["experiment", "repetition", *sys.argv[1:]])
