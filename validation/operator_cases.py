"""The `operators` set: both sides of each choice, at several shapes."""

from perfmodel._kernels.catalog import make_case

STATISTICS = {"shared_stats": (0, 1)}
KEEP = {"keep": (0, 1, 2)}
# A kernel, m, n, its fixed settings, and the choice.
ROWS = (
    ("softmax", 65536, 128, {"threads": 32, "keep": 1}, STATISTICS),
    ("softmax", 4096, 1024, {}, STATISTICS | KEEP),
    ("softmax", 32768, 1000, {"threads": 1024, "keep": 1, "vector": 1}, STATISTICS),
    ("softmax", 8192, 8192, {}, KEEP),
    ("softmax", 512, 50257, {"threads": 1024}, STATISTICS),
    ("layernorm", 16384, 768, {"keep": 1}, STATISTICS),
    ("layernorm", 8192, 4096, {}, STATISTICS | KEEP),
    ("layernorm", 8192, 256, {"threads": 64, "keep": 1}, STATISTICS),
    ("layernorm", 20000, 1023, {"threads": 128}, KEEP),
    ("rmsnorm", 4096, 4096, {"threads": 1024, "keep": 1}, STATISTICS),
    ("rmsnorm", 64, 4096, {}, STATISTICS),
    ("rmsnorm", 131072, 128, {"threads": 128, "vector": 1}, STATISTICS),
    ("rmsnorm", 4096, 9000, {"threads": 512}, KEEP),
)
CONVOLUTIONS = (
    (1024, 1024, {}),
    (224, 224, {"channels": 64, "filters": 64}),
    (56, 56, {"channels": 256, "filters": 256}),
    (1080, 1920, {"channels": 3, "filters": 32, "window": 7}),
    (4096, 4096, {"channels": 1, "filters": 1}),
    (3000, 4000, {"channels": 1, "filters": 1, "window": 9, "warps": 8}),
    (512, 512, {"channels": 64, "filters": 32, "window": 1, "depth": 8}),
    (500, 700, {"window": 5, "warps": 8, "thread_rows": 1, "thread_filters": 4}),
    (512, 512, {"channels": 32, "filters": 32, "thread_rows": 2, "thread_filters": 16}),
)
EPILOGUES = (
    ("fp16", 4096, 4096, 64, {}),
    ("fp16", 4096, 4096, 64, {"narrow": 0, "out_pad": 32}),
    ("fp16", 8192, 8192, 256, {}),
    ("fp16", 4096, 4096, 4096, {}),
    ("fp16", 3000, 2000, 128, {"tile": 64, "warp_n": 32}),
    ("int8", 8192, 8192, 64, {}),
    ("int8", 4096, 4096, 512, {}),
    ("int8", 5000, 5000, 128, {"narrow": 0, "out_pad": 0}),
)


def operators():
    for kernel, m, n, settings, choices in ROWS:
        changes = {(name, value) for name, values in choices.items() for value in values}
        cases = (
            make_case(kernel, m=m, n=n, settings=settings | {k: v}) for k, v in sorted(changes)
        )
        yield from dict.fromkeys(cases)
    for m, n, settings in CONVOLUTIONS:
        for halo in (0, 1):
            yield make_case("conv2d", m=m, n=n, settings=settings | {"halo": halo})
    for dtype, m, n, k, settings in EPILOGUES:
        for staged in (0, 1):
            yield make_case("epilogue", dtype, None, m, n, k, settings | {"staged": staged})
