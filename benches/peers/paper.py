"""The paper's numbers beside ours, and a short training run."""

from common import DATA, WORK, fresh, patchdex, rows, table

FINDINGS = rows(patchdex("study", DATA / "train", "-o", fresh("study")))
table("The paper", ["Where", "What", "The paper", "Ours"], ([*row.values()] for row in FINDINGS))

MODEL = WORK / "short.safetensors"
RUN = rows(patchdex("train", DATA / "train", "-o", MODEL, "--steps", 3000))[0]
QUERIES = ("--queries", DATA / "bsds/query")
SCORES = rows(patchdex("eval", DATA / "bsds/base", *QUERIES, "--model", MODEL))[0]
table(
    "3,000 steps",
    ["Seconds", "Recall 10@100"],
    [[float(RUN["seconds"]), SCORES["recall_10_at_100"]]],
)
