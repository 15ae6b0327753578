"""Eight 22000 x 11000 PNGs at once, each a file of about 1 MB, to a server that may allocate 4 GB. Linux only.

python benchmarks/large_uploads.py [MODEL]
"""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
from PIL import Image

from harness import check, report
from panoseg.catalog import BUNDLED

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import serving

CAP_BYTES = 4 * 10**9
FORMATS = ("overlay", "overlay", "blur", "mask", "json", "json", "png", "coco")


def flat_png() -> bytes:
    with Image.open(BUNDLED / "sample.jpg") as sample:
        blocks = sample.resize((100, 50), Image.Resampling.BOX)
    blocks.resize((22000, 11000), Image.Resampling.NEAREST).save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


def main(model: str = "indoor") -> None:
    upload = flat_png()
    with serving("--model", model, "--no-refine", "--device", "cpu") as server, ThreadPoolExecutor(8) as pool:
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))

        def post(format: str) -> httpx.Response:
            fields = {"format": format, "classes": "door,chair"}
            response = httpx.post(f"{server.url}/segment", files={"rgb": upload}, data=fields, timeout=3600)
            print(format, response.status_code, response.headers.get("server-timing") or response.text, flush=True)
            return response

        idle = process.memory_info().rss / 1e6
        statuses = [response.status_code for response in pool.map(post, FORMATS)]
        peak = int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    row = {"Upload, MB": len(upload) / 1e6, "Statuses": statuses, "Idle, MB": idle, "Peak, MB": peak}
    report(f"Eight large uploads at once, as {', '.join(FORMATS)}", [row])
    check("answered", statuses.count(200), at_least=len(FORMATS))
    check("peak resident memory, MB", peak, at_most=CAP_BYTES / 1e6)


if __name__ == "__main__":
    main(*sys.argv[1:])
