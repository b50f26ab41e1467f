"""The INT8 tensor-core ladder on a Quadro RTX 4000, with its charts on a page."""

import perfmodel

result = perfmodel.ladder("Quadro RTX 4000", dtype="int8", size=15000)
for rung in result.rungs:
    top_stall = next(iter(rung.stalls))
    print(f"{rung.kernel:14}{rung.seconds:6.3f} s {rung.tflops:5.1f} TOP/s  {top_stall}")
perfmodel.save(result, "int8_ladder.html")
