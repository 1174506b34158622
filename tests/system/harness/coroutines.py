"""Running a coroutine from a test."""

import asyncio
from concurrent.futures import ThreadPoolExecutor


def finish(coroutine):
    """In a thread of its own, since Playwright keeps a loop running in the tests' thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
