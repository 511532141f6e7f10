// @ts-check
import { readFile } from "node:fs/promises";
import { json } from "node:stream/consumers";

const { path } = /** @type {{ path: string }} */ (await json(process.stdin));
try {
  const text = await readFile(path, "utf8");
  console.log(JSON.stringify({ words: text.match(/\S+/g)?.length ?? 0 }));
} catch (error) {
  console.error(String(error));
  process.exitCode = 1;
}
