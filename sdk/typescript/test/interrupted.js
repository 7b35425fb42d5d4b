// The test that runs this cuts its connections and kills its server.
import assert from "node:assert/strict";

import { server } from "./server.js";

const session = await server.attach("default");
if (process.argv[2] === "calls") {
  for (let number = 0; number < 500; number++) {
    assert.equal((await session.run(`echo ${number} | tee -a ran`)).stdout, `${number}\n`);
    console.log(number);
  }
} else if (process.argv[2] === "lost") {
  await assert.rejects(session.run("echo once >>ran; sleep 600"), { name: "OutcomeUnknownError" });
  console.log("unknown");
} else {
  let length = 0;
  for await (const { text } of session.stream("yes $(seq 99) | head -c 100000000")) length += text.length;
  console.log(length);
}
