"""Runs in a peer's environment: calls the functions of one module here for a benchmark, and times them."""

import importlib
import os
import pickle
import sys
import time

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # whatever a library prints must not mix with the answers
module = importlib.import_module(sys.argv[1])
while sys.stdin.buffer.peek(1):
    function, arguments = pickle.load(sys.stdin.buffer)
    start = time.process_time()
    result = getattr(module, function)(*arguments)
    pickle.dump((result, time.process_time() - start), answers)
    answers.flush()
