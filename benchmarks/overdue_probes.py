"""Changes to a portfolio's rows and to a trained network that show how the overdue model behaves."""

from itertools import product

import numpy as np
import onnx
import polars as pl

from app.history.book import Book
from app.history.moments import Moments
from app.history.questions import open_questions
from app.history.recall import recall
from app.history.rows import Rows
from app.kernels import Floats, Ints
from app.models.metrics import probability
from app.models.overdue import NETWORK_FILE
from app.models.predictor import Files, Predictor
from training.fitting import Samples

DELAYS = (1, 7, 30)  # days
_DAY = 86_400_000_000


class LaterPayments:
    """One sample of each borrower, recalled again from rows in which one of their repayments was made later.

    A status row is made later by reporting more days overdue. A payment may move past the moment of the score.
    """

    def __init__(self, rows: Rows, book: Book, samples: Samples, seed: int) -> None:
        order = np.random.default_rng(seed).permutation(len(samples))
        asked = samples.moments.asked[order[np.unique(samples.borrowers[order], return_index=True)[1]]]
        self._borrowers = asked["borrower"]
        questions = open_questions(asked["borrower"], asked["as_of"])
        for field in ("principal", "due_amount", "loan", "due_day", "product", "lender"):
            questions[field] = asked[field]
        ids = [book.borrower_ids[borrower] for borrower in asked["borrower"]]
        asks = pl.DataFrame({"borrower_id": ids, "as_of": asked["as_of"].copy(), "today": asked["today"].copy()})
        reported = pl.col("paid_date").is_null() & pl.col("days_overdue").is_not_null()
        known = (pl.col("paid_date") <= pl.col("as_of")) | (reported & (pl.col("due_date") <= pl.col("today")))
        repayments = rows["repayments"]
        movable = repayments.with_row_index().join(asks, on="borrower_id", maintain_order="left").filter(known)
        choices = {
            "the latest": movable.sort("due_date", maintain_order=True),
            "a random one": movable.sample(fraction=1, shuffle=True, seed=seed),
        }
        self.names = []
        self._moments = [recall(book.histories, questions, book.policy)]
        for (choice, ordered), days in product(choices.items(), DELAYS):
            picks = ordered.unique("borrower_id", keep="last")["index"].implode()
            delay = pl.when(pl.int_range(pl.len(), dtype=pl.UInt32).is_in(picks)).then(days).otherwise(0)
            moved = repayments.with_columns(
                pl.col("paid_date") + delay.cast(pl.Int64) * _DAY, pl.col("days_overdue") + delay.cast(pl.Int32)
            )
            histories = Book.from_rows(rows | {"repayments": moved}, book.policy).histories
            self._moments.append(recall(histories, questions, book.policy))
            self.names.append(f"{choice}, by {days} days")

    def drops(self, model: Predictor, borrowers: Ints) -> Floats:
        """For each move and each of these borrowers, how far the probability falls."""
        picks = np.flatnonzero(np.isin(self._borrowers, borrowers))

        def probabilities(moments: Moments) -> Floats:
            return probability(model.predict(model.inputs(moments.take(picks))).log_odds)

        actual, *later = map(probabilities, self._moments)
        return actual - np.array(later)


def with_even_attention(files: Files) -> Files:
    """The same model, but for an attention vector of zeros, which weighs every step alike."""
    model = onnx.load_from_string(files[NETWORK_FILE])
    makers = {name: node for node in model.graph.node for name in node.output}
    constants = {constant.name: constant for constant in model.graph.initializer}
    node = next(node for node in model.graph.node if node.op_type == "Softmax")
    while node.op_type != "MatMul":
        node = makers[node.input[0]]
    vector = constants[node.input[1]]
    vector.raw_data = bytes(len(vector.raw_data))
    return {**files, NETWORK_FILE: model.SerializeToString()}
