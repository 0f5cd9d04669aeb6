"""Where the watchers attach to each framework. Nothing here loads before the script imports one."""

import sys
from collections.abc import Callable
from traceback import walk_tb
from types import ModuleType, TracebackType
from typing import Any, NoReturn

from shapedoctor.core.findings import Finding
from shapedoctor.core.report import Report
from shapedoctor.watch.broadcasts import Broadcasts
from shapedoctor.watch.calls import Frames
from shapedoctor.watch.loading import LoaderWatch
from shapedoctor.watch.notices import say
from shapedoctor.watch.paddle_reader import pass_on_reader_errors
from shapedoctor.watch.patching import wrap
from shapedoctor.watch.preflight import Preflight
from shapedoctor.watch.session import Session
from shapedoctor.watch.skip_bad import SkipBad

_TORCH_LOSSES = (
    "mse_loss",
    "l1_loss",
    "smooth_l1_loss",
    "huber_loss",
    "kl_div",
    "poisson_nll_loss",
)
_PADDLE_LOSSES = ("mse_loss", "l1_loss", "smooth_l1_loss", "square_error_cost")
# Paddle's layers call its kernels directly, where PyTorch's go through the functions.
_PADDLE_LOSS_LAYERS = ("MSELoss",)


class Hooks:
    def __init__(self, session: Session, stop: Callable[[Report], NoReturn]) -> None:
        self._session = session
        self._broadcasts = Broadcasts(self._warn)
        self._hidden: tuple[BaseException | None, Frames] = None, ()
        self.loaders = LoaderWatch(session)
        self.skip_bad = SkipBad(session) if session.skip_bad else None
        self.preflight = Preflight(session, stop) if session.preflight else None

    def torch(self, torch: ModuleType) -> None:
        data = torch.utils.data
        loading = data.dataloader
        iterators = loading._SingleProcessDataLoaderIter, loading._MultiProcessingDataLoaderIter
        self._watch_loaders(data.DataLoader, iterators, data._utils.fetch)
        self._broadcasts.watch_functions(torch.nn.functional, _TORCH_LOSSES)
        self._broadcasts.watch_subtraction(torch.Tensor, lambda tensor: tensor.requires_grad)
        if self.preflight:
            self.preflight.watch_training(torch.autograd, "backward")

    def paddle(self, paddle: ModuleType) -> None:
        pass_on_reader_errors()
        loading = sys.modules["paddle.io.dataloader.dataloader_iter"]
        iterators = loading._DataLoaderIterSingleProcess, loading._DataLoaderIterMultiProcess
        fetching = sys.modules["paddle.io.dataloader.fetcher"]
        self._watch_loaders(paddle.io.DataLoader, iterators, fetching)
        self._broadcasts.watch_functions(paddle.nn.functional, _PADDLE_LOSSES)
        self._broadcasts.watch_layers(paddle.nn, _PADDLE_LOSS_LAYERS)
        self._broadcasts.watch_subtraction(paddle.Tensor, lambda tensor: not tensor.stop_gradient)
        if self.preflight:
            self.preflight.watch_training(paddle.Tensor, "backward")

    def keras(self, keras: ModuleType) -> None:
        if filtering := sys.modules.get("keras.src.utils.traceback_utils"):
            wrap(filtering, "_process_traceback_frames", self._keep_hidden_frames)
        if self.preflight:
            for method in ("fit", "train_on_batch"):
                self.preflight.watch_training(keras.Model, method)

    def frames_of(self, error: BaseException) -> Frames:
        """Keras cuts its own frames out of a traceback, and they hold the layer that failed."""
        shown = list(walk_tb(error.__traceback__))
        hidden = self._hidden[1] if self._hidden[0] is error else ()
        inner = {frame for frame, _ in hidden}
        return [*(pair for pair in shown if pair[0] not in inner), *hidden]

    def _keep_hidden_frames(self, cut: Callable[..., Any], traceback: TracebackType) -> Any:
        error = sys.exc_info()[1]
        if error is not None:
            earlier, frames = self._hidden
            # A layer raises a new exception that adds its arguments to the message.
            inner = frames if earlier in (error, error.__context__) else ()
            known = {frame for frame, _ in inner}
            outer = [pair for pair in walk_tb(traceback) if pair[0] not in known]
            self._hidden = error, [*outer, *inner]
        return cut(traceback)

    def _watch_loaders(self, loader: type, iterators: tuple[type, type], fetching: Any) -> None:
        fetchers = fetching._MapDatasetFetcher, fetching._IterableDatasetFetcher
        self.loaders.watch(iterators, fetchers)
        if self.skip_bad:
            self.skip_bad.watch(iterators[0].__bases__[0])
        if self.preflight:
            self.preflight.watch_loaders(loader)

    def _warn(self, finding: Finding) -> None:
        """At once, since the report may be hours away."""
        self._session.post(finding)
        place = f"{finding.at.file}:{finding.at.line}: " if finding.at.file else ""
        say(place + finding.message)
