"""POST /score beside MLServer, BentoML and Feast, interleaved, with equal results checked.

    python -m benchmarks.serving PORTFOLIO [--trained HOME]

The portfolio needs both models and an outcome for each borrower: its outcomes, shuffled, are the requests. latecast
runs with its defaults: it checks the key, reads the history, derives the features, runs both models and stores the
score durably. The peers get those features ready-made, in the request or from Feast, and store nothing. Each runs
with and without its adaptive batching, and its better result counts. Needs wrk.
"""

import base64
import json
import os
import signal
import subprocess
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from app.models.bundle import Bundle
from benchmarks.environments import python_with
from benchmarks.load import Run, Target, lines, serving
from benchmarks.stores import scoring
from benchmarks.trained_home import (
    latecast,
    on_sqlite,
    onnx_models,
    portfolio_parser,
    prepare,
    ready_made,
    shuffled_requests,
)
from tests.servers import free_port

ROUNDS, SECONDS, CONNECTIONS, CHECKED = 3, 2, 32, 200
PEERS = Path(__file__).with_name("serving_peers")
_FAST = ("onnxruntime==1.32.0", "orjson", "httptools")
FEAST = "feast==0.69.0"
# The pins of protobuf and OpenTelemetry spare pip a search that it gives up.
MLSERVER = ("mlserver==1.7.1", "feast==0.63.0", _FAST[0], "protobuf==6.33.6")
MLSERVER += tuple(f"opentelemetry-instrumentation-{part}==0.67b1" for part in ("fastapi", "grpc"))
MLSERVER += ("opentelemetry-sdk==1.46.1", *_FAST[1:])
BENTOML = ("bentoml==1.4.40", FEAST, *_FAST, "uvloop")
NO_TELEMETRY = {"BENTOML_DO_NOT_TRACK": "True", "FEAST_USAGE": "False", "DO_NOT_TRACK": "1"}
BATCHING = {"max_batch_size": 32, "max_batch_time": 0.002}


def tensor(text: str) -> dict[str, object]:
    return {"inputs": [{"name": "rows", "shape": [1], "datatype": "BYTES", "data": [text]}]}


def start_peers(
    stack: ExitStack, work: Path, bundle: Bundle, ids: list[str], features: np.ndarray
) -> dict[str, Target]:
    np.savez(work / "features.npz", ids=ids, features=features)
    pythons = {"mlserver": python_with(*MLSERVER), "bentoml": python_with(*BENTOML)}
    # The last Feast that pip installs beside MLServer is far slower. The new one conflicts only over its own server.
    subprocess.run([pythons["mlserver"], "-m", "pip", "install", "--quiet", "--no-deps", FEAST], check=True)
    shared = NO_TELEMETRY | {"PYTHONPATH": str(PEERS), "BENTOML_HOME": str(work / "bentoml")}
    shared["MODELS"] = str(onnx_models(bundle, work))
    settings = {peer: shared | {"FEATURE_STORE": str(work / peer)} for peer in pythons}
    for peer, python in pythons.items():
        (work / peer).mkdir()
        fill = [python, PEERS / "features.py", work / "features.npz"]
        subprocess.run(fill, env=os.environ | settings[peer], cwd=work / peer, check=True, stdout=subprocess.DEVNULL)

    port = free_port()
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    server |= {"parallel_workers": 0, "debug": False, "gzip_enabled": False}
    (work / "mlserver" / "settings.json").write_text(json.dumps(server))
    runtimes = {
        "MLServer": ("ReadyMade", [tensor(base64.b64encode(row.tobytes()).decode()) for row in features]),
        "MLServer + Feast": ("FromFeast", [tensor(borrower_id) for borrower_id in ids]),
    }
    routes = {}
    for label, (runtime, bodies) in runtimes.items():
        for suffix, batching in (("", {}), (", batching", BATCHING)):
            name = f"{runtime}{len(batching)}"
            (work / "mlserver" / name).mkdir()
            model = {"name": name, "implementation": f"on_mlserver.{runtime}"} | batching
            (work / "mlserver" / name / "model-settings.json").write_text(json.dumps(model))
            routes[label + suffix] = f"http://127.0.0.1:{port}/v2/models/{name}/infer", lines(work / name, bodies)
    command = [pythons["mlserver"].with_name("mlserver"), "start", work / "mlserver"]
    mlserver = stack.enter_context(serving(command, settings["mlserver"], *routes["MLServer"]))
    targets = {label: replace(mlserver, url=url, bodies=bodies) for label, (url, bodies) in routes.items()}

    port, bodies = free_port(), lines(work / "ids", [{"ids": [borrower_id]} for borrower_id in ids])
    command = [pythons["bentoml"].with_name("bentoml"), "serve", "on_bentoml:Scoring", "--working-dir", PEERS]
    command += ["--host", "127.0.0.1", "--port", port, "--quiet"]
    bentoml = stack.enter_context(serving(command, settings["bentoml"], f"http://127.0.0.1:{port}/alone", bodies))
    batched = replace(bentoml, url=f"http://127.0.0.1:{port}/batched")
    return targets | {"BentoML + Feast": bentoml, "BentoML + Feast, batching": batched}


def probabilities(answer: dict | list) -> list[float]:
    if isinstance(answer, list):
        return answer[0][:2]
    if "outputs" in answer:
        return answer["outputs"][0]["data"]
    return [answer["overdue_probability"], answer["default_probability"]]


def measure(targets: dict[str, Target]) -> dict[tuple[str, int], Run]:
    """The median of each figure over the rounds. Servers that are not under load are paused."""
    plan = [(label, CONNECTIONS) for label in targets] + [("latecast", 1), ("MLServer + Feast", 1)]
    runs = defaultdict(list)
    for target in targets.values():
        target.signal(signal.SIGSTOP)
    for warming in [True] + [False] * ROUNDS:
        for label, connections in plan[: len(targets)] if warming else plan:
            targets[label].signal(signal.SIGCONT)
            run = targets[label].load(connections, 1 if warming else SECONDS)
            targets[label].answers(1)  # what wrk left unanswered ends here, and not in the next server's turn
            targets[label].signal(signal.SIGSTOP)
            runs[label, connections] += [] if warming else [run]
    return {case: Run(*np.median(found, axis=0)) for case, found in runs.items()}


def report(runs: dict[tuple[str, int], Run]) -> None:
    print(f"{'':28}{'connections':>12}{'a second':>10}{'p50 ms':>9}{'p99 ms':>9}{'CPU µs':>9}")
    for (label, connections), run in runs.items():
        print(f"{label:28}{connections:12}{run.rate:10,.0f}{run.p50:9.2f}{run.p99:9.2f}{run.cpu:9,.0f}")
    loaded = {label: run for (label, connections), run in runs.items() if connections == CONNECTIONS}
    ours = loaded.pop("latecast")
    bare, fed = ([run for label, run in loaded.items() if ("Feast" in label) == feast] for feast in (False, True))
    lone, peer = runs["latecast", 1], runs["MLServer + Feast", 1]
    print(f"\nThroughput against MLServer's best: {ours.rate / max(run.rate for run in bare):.2f}x")
    print(f"p99 against MLServer's best: {ours.p99 / min(run.p99 for run in bare):.2f}x")
    print(f"Throughput against the fastest with Feast: {ours.rate / max(run.rate for run in fed):.2f}x")
    print(
        f"One connection, against MLServer with Feast: p50 {lone.p50 / peer.p50:.2f}x, p99 {lone.p99 / peer.p99:.2f}x"
    )


def main() -> None:
    parser = portfolio_parser(__doc__)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home = work / "home"
        bundle = prepare(home, arguments.portfolio, arguments.trained)
        requests = shuffled_requests(arguments.portfolio)
        requests.write_csv(work / "requests.csv")
        ids, features = ready_made(home, bundle, work / "requests.csv")

        key = latecast(home, "keys", "create", "benchmark").strip()
        ours = stack.enter_context(scoring(on_sqlite(home), key, requests.to_dicts()))
        targets = {"latecast": ours} | start_peers(stack, work, bundle, ids.to_list(), features)

        expected = list(map(probabilities, ours.answers(CHECKED)))
        for label, target in targets.items():
            found = list(map(probabilities, target.answers(CHECKED)))
            np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0, err_msg=label)
        report(measure(targets))


if __name__ == "__main__":
    main()
