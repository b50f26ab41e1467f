"""The FP16 ladder on three cards, as a page, a spreadsheet's table and a figure of your own."""

import perfmodel

report = perfmodel.report("a100", others=["t4", "h100"], dtype="fp16")
for ladder in (*report.ladders, *report.others):
    top = ladder.rungs[-1]
    print(f"{ladder.gpu:16}{top.tflops:6.1f} TFLOP/s, limited by {top.limiter}")

perfmodel.save(report, "cards.html")
perfmodel.save(report, "cards.csv", "gpus")
perfmodel.figure(report, "gpus").update_layout(title_text="Three cards").write_html("chart.html")
