"""The same as `emjax run`: python launch.py --preset=quick --seeds=0-7 --out=runs/demo"""

import sys

from emjax.cli.main import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
