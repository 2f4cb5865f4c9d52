"""The operators of flash-attn and aiter, with their arguments in the order of their source."""

import pytest

from test_counts import call, operator, pairs, tensor
from test_efficiency import Shaped, rates

MASK = "causal left right"
PACKED = "cu_q cu_k max_q max_k"
BACKWARD = "dout q k v out lse"
FLASH_3 = (
    "q k v k_new v_new qv out cu_q cu_k cu_k_new used_q used_k max_q max_k page_table batch_index "
    f"leftpad cos sin rotary_lengths q_descale k_descale v_descale scale {MASK} chunk softcap "
    "interleaved metadata splits pack_gqa margin"
)
USED = "cu_q cu_k used_q used_k max_q max_k"
AITER_PACKED = f"q k v {PACKED} min_q dropout scale softcap zero {MASK}"
SCHEMAS = {
    "flash_attn::_flash_attn_forward": f"q k v dropout scale {MASK} softcap alibi",
    "flash_attn::_flash_attn_backward": f"{BACKWARD} dq dk dv dropout scale {MASK} softcap",
    "flash_attn::_flash_attn_varlen_forward": f"q k v {PACKED} dropout scale {MASK} softcap alibi "
    "returns page_table leftpad used_k",
    "flash_attn::_flash_attn_varlen_backward": f"{BACKWARD} dq dk dv {PACKED} dropout scale {MASK}",
    "flash_attn_3::fwd": FLASH_3,
    "flash_attn_3::_flash_attn_forward": FLASH_3,
    "flash_attn_3::bwd": f"{BACKWARD} dq dk dv {USED} scale {MASK} softcap",
    "flash_attn_3::_flash_attn_backward": f"{BACKWARD} {USED} dq dk dv scale {MASK} softcap",
    "aiter::mha_fwd": f"q k v dropout scale {MASK} sink lse randval used_q used_k out bias",
    "aiter::fmha_v3_fwd": f"q k v dropout scale {MASK} lse randval rounding out bias",
    "aiter::mha_bwd": f"{BACKWARD} dropout scale {MASK} deterministic",
    "aiter::fmha_v3_bwd": f"{BACKWARD} dropout scale {MASK} deterministic",
    "aiter::mha_varlen_fwd": AITER_PACKED,
    "aiter::fmha_v3_varlen_fwd": AITER_PACKED,
    "aiter::mha_varlen_bwd": f"{BACKWARD} {PACKED} dropout scale zero {MASK}",
    "aiter::fmha_v3_varlen_bwd": f"{BACKWARD} {PACKED} dropout scale zero {MASK}",
}
BATCH, QUERIES, KEYS, HEADS, WIDTH, VALUE_WIDTH = 3, 20, 50, 8, 192, 128
LENGTHS = tensor(BATCH, dtype="int")


def arguments(name, is_packed, **given):
    def sized(length, *rest):
        return tensor(BATCH * length, *rest) if is_packed else tensor(BATCH, length, *rest)

    result = sized(QUERIES, HEADS, VALUE_WIDTH)
    values = {"q": sized(QUERIES, HEADS, WIDTH), "dout": result, "out": result, "scale": 0.1}
    values |= {"k": sized(KEYS, 2, WIDTH), "v": sized(KEYS, 2, VALUE_WIDTH), "chunk": 0}
    values |= {"causal": False, "left": -1, "right": -1, "dropout": 0.0, "zero": False}
    if is_packed:
        starts = tensor(BATCH + 1, dtype="int")
        values |= {"cu_q": starts, "cu_k": starts, "max_q": QUERIES, "max_k": KEYS}
    return [(values | given).get(word) for word in SCHEMAS[name].split()]


def counted(name, is_packed, **given):
    job = Shaped()
    call(job, 1, name, *arguments(name, is_packed, **given))
    row = rates(job)["net.py:1"]
    return row["flops"], row["count"]


def flops(name, left=-1, right=-1):
    widths = 3 * WIDTH + 2 * VALUE_WIDTH if "dout" in SCHEMAS[name] else WIDTH + VALUE_WIDTH
    return 2 * BATCH * HEADS * widths * pairs(QUERIES, KEYS, left, right, from_last=True)


@pytest.mark.parametrize("name", SCHEMAS)
def test_each_operator_counts_the_pairs_that_its_mask_keeps(name):
    for is_packed in {"varlen" in name, "cu_q" in SCHEMAS[name]}:
        assert counted(name, is_packed) == (flops(name), "exact")
        assert counted(name, is_packed, causal=True) == (flops(name, right=0), "exact")
        assert counted(name, is_packed, left=7, right=2) == (flops(name, 7, 2), "exact")


@pytest.mark.parametrize("name", [name for name in SCHEMAS if "used_k" in SCHEMAS[name]])
def test_lengths_that_only_the_device_knows_are_never_exact(name):
    if "cu_q" in SCHEMAS[name]:
        assert counted(name, True, used_k=LENGTHS) == (flops(name), "estimated")
    if "varlen" not in name:
        assert counted(name, False, used_k=LENGTHS)[0] is None


@pytest.mark.parametrize(
    "given",
    [{"chunk": 16}, {"qv": tensor(BATCH, QUERIES, HEADS, VALUE_WIDTH)}, {"page_table": LENGTHS}],
)
def test_what_has_no_formula_has_no_count(given):
    assert counted("flash_attn_3::fwd", False, **given)[0] is None


def test_a_wrapper_and_the_operator_inside_it_count_once():
    job, outer, inner = Shaped(), "flash_attn_3::_flash_attn_backward", "flash_attn_3::bwd"
    with operator(job, outer, *arguments(outer, False)):
        call(job, 1, inner, *arguments(inner, False), kernels=[("prepare", 10), ("flash", 900)])
    assert rates(job)["net.py:1"]["flops"] == flops(inner)
