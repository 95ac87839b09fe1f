"""The recurrent layer of a network with memory."""

import torch
from torch import Tensor, nn

from sparring.nn.layers import is_building_graph


class LSTMMemory(nn.Module):
    """An LSTM whose hidden and cell state travel as one vector, so it is half as wide as that."""

    def __init__(self, input_size: int, memory_size: int) -> None:
        super().__init__()
        width = memory_size // 2
        self.output_size = width
        self.lstm = nn.LSTM(input_size, width, batch_first=True)

        # The forget gate is the second of four. With a bias of about 1, it starts by remembering.
        with torch.no_grad():
            self.lstm.get_parameter("bias_hh_l0")[width : 2 * width] += 1

    def forward(self, rows: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Run sequences of equal length.

        Args:
            rows: `[sequences * length, input_size]`. The sequences, one after another.
            memory: `[sequences, memory_size]`. The state before each sequence.

        Returns:
            The outputs `[sequences * length, output_size]`, and the state after each sequence.
        """
        if not is_building_graph() and len(rows) == len(memory):
            return self._single_step(rows, memory)

        hidden, cell = memory.unsqueeze(0).split(self.output_size, dim=-1)
        sequences = rows.reshape(memory.shape[0], -1, rows.shape[-1])
        outputs, state = self.lstm(sequences, (hidden.contiguous(), cell.contiguous()))
        return outputs.reshape(-1, self.output_size), torch.cat(state, dim=-1).squeeze(0)

    def _single_step(self, rows: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Acting takes one step at a time, for which the cell alone is several times faster."""
        state = memory.split(self.output_size, dim=-1)
        hidden, cell = torch.lstm_cell(rows, state, *self.lstm.all_weights[0])
        return hidden, torch.cat([hidden, cell], dim=-1)
