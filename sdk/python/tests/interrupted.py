"""The test that runs this cuts its connections and kills its server."""

import os
import sys
import tracemalloc

import runward

session = runward.connect(os.environ["RUNWARD_URL"], os.environ["RUNWARD_TOKEN"]).attach("default")
if sys.argv[1] == "calls":
    for number in range(500):
        assert session.run(f"echo {number} | tee -a ran").stdout == f"{number}\n"
        print(number, flush=True)
elif sys.argv[1] == "lost":
    try:
        session.run("echo once >>ran; sleep 600")
    except runward.OutcomeUnknownError:
        print("unknown")
else:
    tracemalloc.start()
    print(sum(len(event["text"]) for event in session.stream("yes $(seq 99) | head -c 100000000")))
    assert tracemalloc.get_traced_memory()[1] < 16 << 20
