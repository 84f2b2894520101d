"""Downloads a file, going on from the bytes that an earlier try left."""

import time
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


def complete_download(url: str, part: Path) -> None:
    """Add to `part` what it lacks of the file, and give up after a few tries that gain nothing.

    A try does not count if it gets further than any before, or is told when to come back.
    """
    furthest = _size_of(part)
    failures = 0
    seconds_waited = 0.0
    while True:
        try:
            return _fetch_rest(url, part)
        except (requests.RequestException, HTTPError) as error:
            seconds = _seconds_to_wait(error)
            if seconds is not None:
                seconds_waited += seconds
                if seconds_waited > PATIENCE_SECONDS:
                    raise ConnectionError(f"{error}, and it asks to wait too long") from error
                print(f"{url} is busy, and asks to wait {seconds:.0f} s.", flush=True)
                time.sleep(seconds)
                continue
            if _size_of(part) > furthest:
                furthest = _size_of(part)
                failures = 0
            else:
                failures += 1
            if failures > RETRIES:
                raise ConnectionError(error) from error
            time.sleep(failures)


def _size_of(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def _seconds_to_wait(error: Exception) -> float | None:
    """Return the seconds of a busy server's `Retry-After`, which may also be given as a date."""
    response = getattr(error, "response", None)
    if response is None or response.status_code not in Retry.RETRY_AFTER_STATUS_CODES:
        return None
    try:
        return max(Retry().parse_retry_after(response.headers["Retry-After"]), 1)
    except (KeyError, InvalidHeader):
        return None


def _fetch_rest(url: str, part: Path) -> None:
    """Try once to get the bytes that follow those in `part`."""
    start = _size_of(part)
    headers = {"Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # this server sends all of it
            start = 0
        remaining = response.headers.get("Content-Length")
        total = start + int(remaining) if remaining else None
        mode = "ab" if start else "wb"
        bar = tqdm(total=total, initial=start, unit="B", unit_scale=True, disable=None)
        with bar, part.open(mode) as file:
            for chunk in response.raw.stream(2**16, decode_content=False):
                file.write(chunk)
                bar.update(len(chunk))
