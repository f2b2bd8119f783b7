"""One round for a server, whose settings come on standard input: expire old scores, check, and post the report."""

import os
import sys
from contextlib import closing

if __name__ == "__main__":
    os.nice(10)  # before the libraries start their threads, which inherit it

    from app.logs import LogWriter, log, log_error
    from app.monitoring import board
    from app.monitoring.check import check
    from app.settings import Settings
    from app.store.database import Database
    from app.store.retention import expire_scores

    with closing(LogWriter()):
        try:
            database = Database.open(Settings.model_validate_json(sys.stdin.read()))
            expired = expire_scores(database)
            report = check(database)
            board.post(database, report)
        except Exception as error:
            log_error("round_failed", error)
            sys.exit(1)
        alarms = [alarm.kind for alarm in report.alarms]
        log("warning" if alarms else "info", "monitored", alarms=alarms, expired_scores=expired)
