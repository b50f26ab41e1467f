"""Two versions of a test on an imaginary GPU, with their keys, and one paper marked."""

import perfmodel

TOPICS = ["ridge", "attainable", "efficiencies"]

for seed, version in enumerate("ab"):
    sheet = perfmodel.exercises(seed, 6, topics=TOPICS, peak_tflops=12, bandwidth_gbps=400)
    sheet.save_sheet(f"test-{version}.html")
    sheet.save_key(f"key-{version}.html")
    print(f"Version {version} starts: {sheet.exercises[0].question}")

(paper,) = perfmodel.mark(sheet, {1: sheet.exercises[0].exact, 2: "8 TFLOP/s"}).papers
print(f"{paper.right} of {len(paper.marks)} right. On question 2: {paper.marks[1].hint}")
