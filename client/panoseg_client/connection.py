"""What the two clients share about a connection."""

import os
from typing import Any

import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
# On a CPU, a request can rightly spend half an hour behind a full queue.
DEFAULT_TIMEOUT = 3600.0
DEFAULT_PATIENCE = 1800.0


def httpx_options(url: str, api_key: str | None, timeout: float | None) -> dict[str, Any]:
    key = (api_key or os.environ.get("PANOSEG_API_KEY", "")).strip()
    return {
        "base_url": url,
        "headers": {b"Authorization": f"Bearer {key}".encode()} if key else {},
        "timeout": httpx.Timeout(timeout, connect=10),
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=32),
    }
