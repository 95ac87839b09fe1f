"""A UCI engine that plays the first legal move.

Given an argument, it fails once its second game has begun: `exit` makes it leave, and any other
word becomes its move.
"""

import sys

import chess

board = chess.Board()
games = 0
for line in sys.stdin:
    command, *words = line.split()
    if command == "uci":
        print('id name Fake "one"')
        print("option name Skill Level type spin default 1 min 0 max 20")
        print("uciok", flush=True)
    elif command == "isready":
        print("readyok", flush=True)
    elif command == "ucinewgame":
        games += 1
    elif command == "position":
        board = chess.Board()
        for word in words[2:]:
            board.push_uci(word)
    elif command == "go":
        fault = sys.argv[1] if games > 1 and len(sys.argv) > 1 else None
        if fault == "exit":
            break
        print("bestmove", fault or next(iter(board.legal_moves)), flush=True)
