"""The readers that `fuzz.py` tries. Start with `reader`.

Every seed is made here or comes from `examples/`.
"""

from fuzzing.configs import YamlReader
from fuzzing.containers import ContainerReader, DemonstrationReader
from fuzzing.reader import Reader
from fuzzing.unity_demos import UnityDemoReader

READERS: dict[str, type[Reader]] = {
    "yaml": YamlReader,
    "container": ContainerReader,
    "demonstration": DemonstrationReader,
    "unity": UnityDemoReader,
}
