"""Everything that leans on torch's private parts, kept apart so that the rest can do without it.

On a small network, calling a kernel costs more than running it. This package offers a fused Adam
step, and a way to record the kernels of some code and replay them without Python. It knows
nothing of policies or trainers. Its callers are `Optimizer`, `Tape`, `ActingTape` and `Shortcut`,
and each of them has plain code to fall back on.

Start reading at `load` in `loading.py`, which imports the private parts late and tries them out.
Then follow `record` in `replaying.py`. It takes the kernels from `recording.py`, and asks
`purity.py` whether the Python around them may be left out.
"""

from sparring.fastpath.feeding import counted, fed
from sparring.fastpath.loading import FastPath, load, switched
from sparring.fastpath.recorded import Recorded
