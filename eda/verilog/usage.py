"""Which bits of a circuit are read, and which are read often enough to deserve a wire."""

from collections.abc import Iterable, Iterator

from .circuit import Circuit
from .graph import GATES, LOW_BITS_SUFFICE, Bit, Word, sources


class Usage:
    """Folding can leave a lowered bit with no reader, so this walks back from the outputs once more."""

    def __init__(self, circuit: Circuit) -> None:
        self.live: set[Bit] = set()
        self.memories: set[str] = set()
        self.shared: set[Word] = set()
        """Words that more than one expression reads."""
        self._expanded: dict[Word, int] = {}
        self._registers = {register.word: register for register in circuit.registers}
        self._memories = {memory.name: memory for memory in circuit.memories}

        pins = [bits for instance in circuit.instances for bits in instance.inputs.values()]
        waiting = [bit for bits in (*circuit.outputs.values(), *pins) for bit in bits]
        while waiting:
            bit = waiting.pop()
            if bit in self.live:
                self.shared.add(bit.word)
            else:
                self.live.add(bit)
                waiting += self._newly_read(bit)

    def width(self, word: Word) -> int:
        """The bits of a word operator's result that are written out."""
        if word.op in LOW_BITS_SUFFICE:
            return self._expanded[word] + 1
        return len(word.operands[0]) if word.op in ("u>>", "s>>", "u//", "u%") else len(word.bits)

    def _newly_read(self, bit: Bit) -> Iterable[Bit]:
        word = bit.word
        highest = self._expanded.get(word, -1)
        self._expanded[word] = max(highest, bit.position)
        if word.op == "register":
            register = self._registers[word]
            return register.next[bit.position], register.edge.clock, register.async_reset
        if word.op in GATES:
            return bit.operands[1:] if word.op == "?" and highest >= 0 else bit.operands
        if highest < 0:
            return [*sources(bit), *self._written(word)]
        if word.op not in LOW_BITS_SUFFICE:
            return ()
        operands = word.operands[:1] if word.op == "<<" else word.operands
        return [each for operand in operands for each in operand[highest + 1 : bit.position + 1]]

    def _written(self, word: Word) -> Iterator[Bit]:
        if word.op == "read" and word.name not in self.memories:
            self.memories.add(word.name)
            for write in self._memories[word.name].writes:
                yield from (write.edge.clock, *write.address, *dict.fromkeys(write.enable), *write.data)
