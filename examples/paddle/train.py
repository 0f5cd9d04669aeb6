"""Trains on sliding windows over recordings, and stops at the same step on every run.

python train.py           # fails after step 300
python train.py --guard   # the same fit, with bad samples replaced
"""

import argparse

import numpy as np
import paddle

import shapedoctor


class Windows(paddle.io.Dataset):
    """One window of 20 columns for each start column of each recording of 25 sensors."""

    def __init__(self, recordings, columns):
        self.signals = np.random.default_rng(0).random((recordings, 25, columns), dtype="float32")
        self.columns = columns

    def __len__(self):
        return len(self.signals) * self.columns

    def __getitem__(self, index):
        recording, start = divmod(index, self.columns)
        # A slice stops at the end of its array, so the last 19 windows come out short.
        return self.signals[recording, :, start : start + 20], recording % 2


dataset = Windows(32, 8775)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--guard", action="store_true", help="replace the bad samples")
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--workers", type=int, default=2, help="with 0, the failing run hangs")
    args = parser.parse_args()

    network = paddle.nn.Sequential(paddle.nn.Flatten(), paddle.nn.Linear(25 * 20, 2))
    model = paddle.Model(network)
    optimizer = paddle.optimizer.SGD(0.001, parameters=model.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss())
    model.fit(
        shapedoctor.guard(dataset) if args.guard else dataset,
        batch_size=args.batch_size,
        shuffle=True,
        num_workers=args.workers,
    )


if __name__ == "__main__":
    main()
