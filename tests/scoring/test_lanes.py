import asyncio
import threading

import pytest

from app.scoring.lanes import Batcher, Lane, Overloaded, TimedOut, ensure_awaited


def test_jobs_that_arrive_during_a_batch_share_the_next_and_a_full_queue_refuses_at_once():
    batches, started, release = [], threading.Event(), threading.Event()

    def work(jobs):
        batches.append(jobs)
        started.set()
        release.wait()
        return [ValueError() if job == 2 else job * 10 for job in jobs]

    async def run():
        batcher = Batcher(work, Lane("test", threads=1, room=1, seconds=60), size=8, room=3)
        lone = batcher.submit(0)
        await asyncio.to_thread(started.wait)
        waiting = [batcher.submit(job) for job in (1, 2, 3)]
        with pytest.raises(Overloaded):
            batcher.submit(4)
        release.set()
        return await asyncio.gather(lone, *waiting, return_exceptions=True)

    results = asyncio.run(run())
    assert batches == [[0], [1, 2, 3]]
    assert [*results[:2], type(results[2]), results[3]] == [0, 10, ValueError, 30]


def test_callers_who_ask_again_at_once_end_up_in_one_batch_and_those_who_leave_are_not_waited_for():
    batches, started, release = [], threading.Event(), threading.Event()

    def work(jobs):
        batches.append(sorted(jobs))
        started.set()
        release.wait()
        return jobs

    async def run():
        batcher = Batcher(work, Lane("test", threads=1, room=1, seconds=60), size=8, room=8)

        async def ask(caller, times):
            for _ in range(times):
                await batcher.submit(caller)

        first = asyncio.create_task(ask("a", 4))
        await asyncio.to_thread(started.wait)
        later = [asyncio.create_task(ask(caller, 2)) for caller in "bc"]
        await asyncio.sleep(0)
        release.set()
        await asyncio.gather(first, *later)

    asyncio.run(run())
    assert batches == [["a"], ["a", "b", "c"], ["a", "b", "c"], ["a"]]


def test_work_that_timed_out_commits_nothing_and_keeps_its_place_until_it_ends():
    release, committed = threading.Event(), []

    def hang():
        release.wait()
        ensure_awaited()
        committed.append(True)

    async def run():
        lane = Lane("test", threads=1, room=1, seconds=0.05)
        with pytest.raises(TimedOut):
            await lane.run(hang)
        with pytest.raises(Overloaded):
            await lane.run(hang)
        release.set()
        while lane._unfinished:
            await asyncio.sleep(0.01)

    asyncio.run(run())
    assert not committed
