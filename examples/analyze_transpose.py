"""What holds each transpose in transpose.cu back on a T4? Needs the `analyze` extra, and no GPU."""

from pathlib import Path

import perfmodel

SOURCE, N = Path(__file__).with_name("transpose.cu"), 4096

for kernel in ("naive", "tiled<0>", "tiled<1>"):
    analysis = perfmodel.analyze(
        SOURCE, kernel, gpu="t4", grid=(N // 32, N // 32), block=(32, 8), args={"n": N}
    )
    print(f"{kernel}: {2 * 4 * N * N / analysis.seconds / 1e9:.0f} GB/s")
    for finding in analysis.findings:
        print(f"  line {finding.line}, {finding.speedup:.2f}x: {finding.message}")
