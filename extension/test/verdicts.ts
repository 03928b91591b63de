/** For tests/report/test_both_readers.py: why the view refuses each file of a folder, or null. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { readFile } from "../src/report/read";

const folder = process.argv[2]!;
const verdicts: Record<string, string | null> = {};
for (const name of readdirSync(folder)) {
  verdicts[name] = await readFile(readFileSync(join(folder, name)), name).then(
    () => null,
    (error: Error) => error.message,
  );
}
console.log(JSON.stringify(verdicts));
