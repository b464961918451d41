"""Where the contenders run: on a GPU, which is timed, or in a rehearsal, which never is."""

import statistics
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from . import runtime

Call = Callable[[], object]

_CALLS_IN_GRAPH, _WARM_UPS, _SAMPLES = 24, 5, 21


class Gpu:
    name = "cuda"

    def cache_bytes(self) -> int:
        return int(torch.cuda.get_device_properties(0).L2_cache_size)

    def address(self, tensor: Tensor) -> int:
        return int(tensor.data_ptr())

    def stream(self) -> int:
        return int(torch.cuda.current_stream().cuda_stream)

    def fetch(self, tensor: Tensor) -> Tensor:
        return tensor

    def microseconds(self, calls: Sequence[Call]) -> float | None:
        """The median time of a call. A graph replays them in turn, so the host adds nothing."""
        for call in calls:
            call()
        torch.cuda.synchronize()
        turns = [*calls] * -(-_CALLS_IN_GRAPH // len(calls))
        graph, alive = torch.cuda.CUDAGraph(), [object()] * len(calls)
        with torch.cuda.graph(graph):
            for index, call in enumerate(turns):
                # Else PyTorch would write every result to one buffer, which may stay in L2.
                alive[index % len(calls)] = call()
        events = [torch.cuda.Event(enable_timing=True) for _ in range(_SAMPLES + 1)]
        for _ in range(_WARM_UPS):
            graph.replay()
        events[0].record()
        for event in events[1:]:
            graph.replay()
            event.record()
        torch.cuda.synchronize()
        spans: list[float] = [events[i].elapsed_time(events[i + 1]) for i in range(_SAMPLES)]
        return 1e3 * statistics.median(spans) / len(turns)


class Rehearsal:
    """PyTorch on the CPU, and fuse on the simulator, with a copy of each tensor."""

    name = "cpu"

    def __init__(self) -> None:
        self._copies: dict[Tensor, int] = {}

    def cache_bytes(self) -> int:
        return 0

    def address(self, tensor: Tensor) -> int:
        if tensor not in self._copies:
            self._copies[tensor] = runtime.upload(tensor.data_ptr(), tensor.nbytes)
        return self._copies[tensor]

    def stream(self) -> int:
        return 0

    def fetch(self, tensor: Tensor) -> Tensor:
        if tensor in self._copies:
            runtime.download(tensor.data_ptr(), self._copies[tensor], tensor.nbytes)
        return tensor

    def microseconds(self, calls: Sequence[Call]) -> float | None:
        for call in calls:
            call()
        return None
