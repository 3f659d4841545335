"""A stand-in for $BROWSER. It approves a login, and writes the last page to a file: browse.py FILE URL"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    from support.oauth import Browser

    file, url = sys.argv[1:]
    draft = Path(f"{file}.new")
    draft.write_text(Browser().approve(url).text, "utf-8")
    draft.replace(file)
