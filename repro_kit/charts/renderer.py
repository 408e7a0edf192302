"""A script that draws charts, a JSON line in and one out.

vl-convert's JavaScript engine ends the whole process where it cannot reserve its address space.
"""

import base64
import json
import sys

import vl_convert

if __name__ == "__main__":
    for line in sys.stdin:
        is_svg, chart = json.loads(line)
        drawn = (
            vl_convert.vegalite_to_svg(chart).encode()
            if is_svg
            else vl_convert.vegalite_to_png(chart, scale=1.25)
        )
        print(base64.b64encode(drawn).decode(), flush=True)
