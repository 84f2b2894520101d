"""A download that goes on from the bytes that an earlier try left."""

import time
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry

RETRIES = 2
TIMEOUT_SECONDS = 30
PATIENCE_SECONDS = 900
"""A server that asks for more waiting than this, in all, is given up."""


def size_of(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def complete(url: str, part: Path) -> None:
    """A try does not count if it gets further than any before, or is told when to come back."""
    furthest, failures, patience = size_of(part), 0, float(PATIENCE_SECONDS)
    while True:
        try:
            return fetch_rest(url, part)
        except (requests.RequestException, HTTPError) as error:
            if (seconds := asked_to_wait(error)) is not None:
                patience -= seconds
                if patience < 0:
                    raise ConnectionError(f"{error}, and it asks to wait too long") from error
                print(f"{url} is busy, and asks to wait {seconds:.0f} s.", flush=True)
                time.sleep(seconds)
                continue
            failures = 0 if size_of(part) > furthest else failures + 1
            furthest = max(furthest, size_of(part))
            if failures > RETRIES:
                raise ConnectionError(error) from error
            time.sleep(failures)


def asked_to_wait(error: Exception) -> float | None:
    """Return the seconds of a busy server's `Retry-After`, which may also be given as a date."""
    answer = getattr(error, "response", None)
    if answer is not None and answer.status_code in Retry.RETRY_AFTER_STATUS_CODES:
        with suppress(KeyError, InvalidHeader):
            return max(Retry().parse_retry_after(answer.headers["Retry-After"]), 1)
    return None


def fetch_rest(url: str, part: Path) -> None:
    start = size_of(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as answer:
        if start and answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left
        answer.raise_for_status()
        if answer.status_code != HTTPStatus.PARTIAL_CONTENT:  # this server sends all of it
            start = 0
        rest = answer.headers.get("Content-Length")
        total = start + int(rest) if rest else None
        bar = tqdm(total=total, initial=start, unit="B", unit_scale=True, disable=None)
        with bar, part.open("ab" if start else "wb") as file:
            for chunk in answer.raw.stream(2**16, decode_content=False):
                bar.update(file.write(chunk))
