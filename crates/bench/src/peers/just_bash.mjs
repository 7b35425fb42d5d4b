// Runs each line of stdin in just-bash, over the directory that is the first argument, and prints the result as JSON.
import { createInterface } from "node:readline";
import { Bash, ReadWriteFs } from "just-bash";

const bash = new Bash({ fs: new ReadWriteFs({ root: process.argv[1] }), cwd: "/" });
for await (const line of createInterface({ input: process.stdin })) {
  const began = performance.now();
  const { stdout, stderr, exitCode } = await bash.exec(line);
  console.log(JSON.stringify({ millis: performance.now() - began, stdout, stderr, exitCode }));
}
