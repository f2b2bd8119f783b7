"""Set LATECAST_TEST_KILLS=100 for the long run."""

import multiprocessing
import os
import random
import time

from app.web.server import serve
from tests.faults.traffic import Traffic
from tests.servers import wait_until
from tests.serving import Deployment

KILLS = int(os.environ.get("LATECAST_TEST_KILLS", "3"))


def test_a_server_killed_under_writes_loses_nothing_acknowledged_and_leaves_nothing_half_written(settings):
    processes = multiprocessing.get_context("forkserver")  # each server starts with its libraries already imported
    processes.set_forkserver_preload(["app.web.api", "app.web.server"])
    delays = random.Random(0)
    with Deployment(settings) as deployment:
        traffic = Traffic(deployment.key)
        for _ in range(KILLS):
            told, tell = processes.Pipe(duplex=False)
            server = processes.Process(target=serve, args=(settings, "127.0.0.1", 0, tell.send))
            server.start()
            try:
                assert told.poll(120)
                enough = len(traffic.acknowledged) + 3
                with traffic.running(told.recv()):
                    wait_until(lambda enough=enough: len(traffic.acknowledged) >= enough)
                    time.sleep(delays.uniform(0, 0.15))
                    server.kill()
            finally:
                server.kill()
                server.join()
        assert traffic.refusals == []
        traffic.check(deployment.database)
        counts = len(traffic.acknowledged), len(traffic.answers), len(traffic.sent - traffic.acknowledged)
        print(KILLS, "kills; {} events and {} scores acknowledged; {} events cut off".format(*counts))
