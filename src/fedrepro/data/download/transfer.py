"""A download that goes on from the bytes that an earlier try left."""

import time
from http import HTTPStatus
from pathlib import Path

import requests
from tqdm import tqdm
from urllib3.exceptions import HTTPError

RETRIES = 2
TIMEOUT_SECONDS = 30


def size_of(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def complete(url: str, part: Path) -> None:
    """A try that gets further than any before it does not count as a retry."""
    furthest, failures = size_of(part), 0
    while True:
        try:
            return fetch_rest(url, part)
        except (requests.RequestException, HTTPError) as error:
            failures = 0 if size_of(part) > furthest else failures + 1
            furthest = max(furthest, size_of(part))
            if failures > RETRIES:
                raise ConnectionError(error) from error
            time.sleep(failures)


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
