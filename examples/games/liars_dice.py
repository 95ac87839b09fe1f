"""Liar's dice, for two: bid on the dice under both cups, having seen only your own.

A bid says that at least so many dice show a face, and ones count as any face. Each bid must be
higher than the last: more dice, or as many of a higher face. In place of a bid, a player may call
the last one a lie. The cups are then lifted, and whoever was right wins.
"""

import numpy as np

FACES = 6
BID_FACES = FACES - 1  # Nobody bids on ones.


class LiarsDice:
    num_players = 2
    perfect_information = False
    public_moves = True

    def __init__(self, rng, dice=2):
        self.cups = rng.integers(1, FACES + 1, (2, dice)).tolist()
        self.call = 2 * dice * BID_FACES  # The action that follows the highest bid.
        self.num_actions = self.call + 1
        self.bids = []
        self.is_called = False
        self.player = 0

    def legal_actions(self):
        if not self.bids:
            return list(range(self.call))
        return list(range(self.bids[-1] + 1, self.call + 1))

    def play(self, action, rng):
        if action == self.call:
            self.is_called = True
        else:
            self.bids.append(action)
            self.player = 1 - self.player

    def returns(self):
        if not self.is_called:
            return None
        count, face = claim(self.bids[-1])
        showing = sum(die in (1, face) for cup in self.cups for die in cup)
        winner = self.player if showing < count else 1 - self.player
        return [1, -1] if winner == 0 else [-1, 1]

    def observe(self, player):
        """My dice by face, and three flags for each bid: it is mine, it is theirs, it is the last.

        Bids only rise, so the flags hold the whole history, and the agent needs no memory.
        """
        cup = self.cups[player]
        dice = np.zeros((FACES, len(cup)), np.float32)
        for face in set(cup):
            dice[face - 1, : cup.count(face)] = 1

        bids = np.zeros((3, self.call), np.float32)
        for turn, bid in enumerate(self.bids):
            bids[(turn + player) % 2, bid] = 1
        if self.bids:
            bids[2, self.bids[-1]] = 1
        return np.concatenate([dice.ravel(), bids.ravel()])

    def action_name(self, action):
        if action == self.call:
            return "liar"
        count, face = claim(action)
        return f"{count}x{face}"

    def text(self, player):
        """What a person in this seat is shown."""
        bids = " ".join(self.action_name(bid) for bid in self.bids)
        theirs = self.cups[1 - player] if self.is_called else "hidden"
        return f"Your dice: {self.cups[player]}\nTheir dice: {theirs}\nBids: {bids}"

    def __str__(self):
        bids = " ".join(self.action_name(bid) for bid in self.bids)
        return f"Cups: {self.cups[0]} and {self.cups[1]}\nBids: {bids}"


def claim(bid):
    """How many dice a bid names, and their face."""
    count, face = divmod(bid, BID_FACES)
    return count + 1, face + 2
