import random

import pytest

from ledger_core.designs.specialists.reuse import Caching, Reuse, room_needed
from tests.support.simulated_vllm import SimulatedVllm

IN_BLOCKS = Caching(block_size=4, keeps="everything")
IN_SLOTS = Caching(block_size=1, keeps="previous")
FIRST, SECOND = list(range(12)), [*range(6), 99, 98, 97]
CALLS = [("a", FIRST), ("a", SECOND), ("b", FIRST), ("a", FIRST), ("a", [*FIRST, 50])]


@pytest.mark.parametrize(
    ("policy", "limits", "expected"),
    [
        ("nothing", IN_BLOCKS, [0, 0, 0, 0, 0]),
        ("previous", IN_BLOCKS, [0, 4, 0, 4, 12]),
        ("everything", IN_BLOCKS, [0, 4, 0, 8, 12]),
        ("everything", IN_SLOTS, [0, 6, 0, 6, 12]),
    ],
)
def test_each_policy_allows_its_own_reuse(policy, limits, expected):
    reuse = Reuse(policy, limits)
    assert [reuse.expect(salt, ids) for salt, ids in CALLS] == expected


def test_equal_blocks_after_different_openings_are_not_shared():
    reuse = Reuse("everything", IN_BLOCKS)
    reuse.expect("a", [1, 1, 1, 1, 5, 5, 5, 5, 0])
    reuse.expect("a", [2, 2, 2, 2, 0])
    assert reuse.expect("a", [2, 2, 2, 2, 5, 5, 5, 5, 0]) == 4


def test_slots_need_room_for_their_longest_calls():
    assert room_needed(CALLS, IN_SLOTS, reply_tokens=3) == (13 + 3) + (12 + 3)


@pytest.mark.parametrize("seed", range(5))
def test_the_room_needed_is_enough_and_little_more(seed):
    chance = random.Random(seed)
    files = {str(slot): [chance.random() for _ in range(chance.randint(20, 60))] for slot in range(5)}
    questions = [(slot, [*files[slot], *[chance.random()] * 9]) for slot in chance.choices(list(files), k=60)]
    calls = [*files.items(), *questions]

    def evicts(cache_tokens):
        vllm, reuse = SimulatedVllm(block_size=4, cache_tokens=cache_tokens), Reuse("everything", IN_BLOCKS)
        return any(vllm.evaluate(ids, salt, 6) < reuse.expect(salt, ids) for salt, ids in calls)

    room = room_needed(calls, IN_BLOCKS, reply_tokens=6)
    assert room > sum(map(len, files.values()))
    assert not evicts(room)
    assert evicts(room * 3 // 4)
