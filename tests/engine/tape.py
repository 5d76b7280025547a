"""A stand-in for CUDA graphs on a CPU.

It records the tensor operations of one call and replays those, on the same memory, with no Python in
between. So, as in a real graph, Python values are frozen and reading a tensor's value is an error.
"""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation in (torch.ops.aten._local_scalar_dense.default, torch.ops.aten.nonzero.default):
            raise AssertionError(f"{operation} would make the host wait for the device")
        result = operation(*args, **(kwargs or {}))
        if operation.namespace in ("aten", "vqaood") and torch.Tag.inplace_view not in operation.tags:
            # Aliases keep the shapes of this moment, which a later in-place transpose would change.
            memory = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.operations.append((operation, *memory))
        return result


class TapeRecorder:
    aside = nullcontext

    def __init__(self):
        self.replays = self.recordings = 0

    def release(self):
        pass

    def record(self, work):
        self.recordings += 1
        with Tape() as tape:
            result = work()
        # Recording has done the work of the first replay, which a real capture leaves undone.
        done = [True]

        @torch.no_grad()
        def replay():
            if done and done.pop():
                return
            self.replays += 1
            for operation, args, kwargs, recorded in tape.operations:
                for old, new in zip(tree_leaves(recorded), tree_leaves(operation(*args, **kwargs)), strict=True):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.data.copy_(new)

        return replay, result
