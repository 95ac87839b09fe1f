"""Oh Hell, for four: say how many tricks you will take, and then take exactly that many.

Each player gets five of 24 cards, nine to ace in four suits. Spades are trumps, and a suit that is
led must be followed. A trick scores a point, and a bid that is met exactly scores ten more.
"""

import numpy as np

PLAYERS = 4
SUITS = "cdhs"
RANKS = "9TJQKA"
TRUMPS = SUITS.index("s")
CARDS = len(SUITS) * len(RANKS)  # These are the first actions. The bids follow them.
HAND = 5
BONUS = 10


class OhHell:
    num_players = PLAYERS
    num_actions = CARDS + HAND + 1
    perfect_information = False
    public_moves = True  # Everyone hears each bid, and sees each card that is played.

    def __init__(self, rng):
        deck = rng.permutation(CARDS).tolist()
        self.hands = [sorted(deck[seat * HAND : (seat + 1) * HAND]) for seat in range(PLAYERS)]
        self.bids = []
        self.taken = [0] * PLAYERS
        self.trick = []  # Its cards so far, from the lead on.
        self.played = [[] for _ in range(PLAYERS)]
        self.voids = [set() for _ in range(PLAYERS)]  # The suits that each has failed to follow.
        self.player = 0

    def legal_actions(self):
        if len(self.bids) < PLAYERS:
            return list(range(CARDS, self.num_actions))
        hand = self.hands[self.player]
        following = [card for card in hand if self.trick and suit(card) == suit(self.trick[0])]
        return following or list(hand)

    def play(self, action, rng):
        mover = self.player
        self.player = (mover + 1) % PLAYERS
        if action >= CARDS:
            self.bids.append(action - CARDS)
            return

        self.hands[mover].remove(action)
        self.played[mover].append(action)
        self.trick.append(action)
        led = suit(self.trick[0])
        if suit(action) != led:
            self.voids[mover].add(led)
        if len(self.trick) == PLAYERS:
            leader = self.player
            self.player = (leader + self.trick.index(best_card(self.trick))) % PLAYERS
            self.taken[self.player] += 1
            self.trick = []

    def returns(self):
        """The most points win, and a tie shares the win.

        An agent that is paid its points instead bids 0, scores well, and seldom comes first.
        """
        if sum(self.taken) < HAND:
            return None
        results = zip(self.taken, self.bids, strict=True)
        points = [taken + BONUS * (taken == bid) for taken, bid in results]
        most = max(points)
        return [(each == most) / points.count(most) for each in points]

    def observe(self, player):
        """Flags for my hand and the trick, and for what all know of each seat, from mine on."""
        cards = np.zeros((3, CARDS), np.float32)
        cards[0].put(self.hands[player], 1)
        cards[1].put([card for own in self.played for card in own], 1)
        turn = np.zeros(PLAYERS + len(SUITS), np.float32)
        turn[len(self.trick) or len(self.bids) % PLAYERS] = 1
        best = best_card(self.trick) if self.trick else None
        if best is not None:
            cards[2, best] = 1
            turn[PLAYERS + suit(self.trick[0])] = 1

        # For each seat: its bid, the tricks that it lacks, its voids, and whether it is winning.
        lacks, voids = HAND + 2, 2 * HAND + 3
        seats = np.zeros((PLAYERS, voids + len(SUITS) + 1), np.float32)
        for seat, bid in enumerate(self.bids):
            row = seats[(seat - player) % PLAYERS]
            row[bid] = 1
            row[lacks + max(-1, bid - self.taken[seat])] = 1
            for void in self.voids[seat]:
                row[voids + void] = 1
            row[-1] = best in self.played[seat]
        return np.concatenate([cards.ravel(), turn, seats.ravel()])

    def action_name(self, action):
        if action >= CARDS:
            return f"bid{action - CARDS}"
        return RANKS[rank(action)] + SUITS[suit(action)]

    def text(self, player):
        """What a person in this seat is shown."""
        lines = ["Spades are trumps.", ""]
        for seat in range(PLAYERS):
            name = "You" if seat == player else f"player_{seat}"
            bid = self.bids[seat] if seat < len(self.bids) else "-"
            lines.append(f"{name:8}  bid {bid}  took {self.taken[seat]}")
        trick = " ".join(map(self.action_name, self.trick))
        hand = " ".join(map(self.action_name, self.hands[player]))
        return "\n".join([*lines, "", f"Trick: {trick}", f"Your hand: {hand}"])

    def __str__(self):
        lines = []
        for seat, hand in enumerate(self.hands):
            bid = self.bids[seat] if seat < len(self.bids) else "-"
            cards = " ".join(map(self.action_name, hand))
            lines.append(f"Player {seat}: took {self.taken[seat]} of {bid}, holds {cards}")
        return "\n".join([*lines, f"Trick: {' '.join(map(self.action_name, self.trick))}"])


def suit(card):
    return card // len(RANKS)


def rank(card):
    return card % len(RANKS)


def strength(card):
    """Trumps come above all other cards."""
    return suit(card) == TRUMPS, rank(card)


def best_card(trick):
    """The card that takes the trick as it stands."""
    return max((card for card in trick if suit(card) in (TRUMPS, suit(trick[0]))), key=strength)


# The scripted player's guess at the tricks that a card takes, by rank.
PLAIN_TRICKS = (0, 0, 0, 0.05, 0.25, 0.65)
TRUMP_TRICKS = (0.3, 0.35, 0.45, 0.6, 0.8, 1)


def sensible(game):
    """A scripted player, which looks at no hand but its own. Name it as `oh_hell:sensible`.

    It bids what its high cards and trumps are worth. While it lacks tricks it tries to take them,
    and after that it gets rid of its most dangerous cards.
    """
    me = game.player
    if len(game.bids) < PLAYERS:
        worth = [
            (TRUMP_TRICKS if suit(card) == TRUMPS else PLAIN_TRICKS)[rank(card)]
            for card in game.hands[me]
        ]
        return CARDS + round(sum(worth))

    cards = sorted(game.legal_actions(), key=strength)
    wants_trick = game.taken[me] != game.bids[me]  # Beyond its bid, each trick is a point again.
    if not game.trick:
        return cards[-1] if wants_trick else cards[0]

    winners = [card for card in cards if best_card([*game.trick, card]) == card]
    losers = [card for card in cards if card not in winners]
    is_last = len(game.trick) == PLAYERS - 1
    if wants_trick and winners:
        is_safe = is_last or suit(winners[0]) != suit(game.trick[0])
        return winners[0] if is_safe else winners[-1]
    if wants_trick:
        return cards[0]
    if losers:
        return losers[-1]
    return cards[-1] if is_last else cards[0]
