// Builds the JupyterLab extension and the standalone files into the Python package.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";

import { build } from "esbuild";

import { notices } from "./notices.js";

const STATIC = "../explorer/render/static";
const LABEXTENSION = "../explorer/labextension";

/** Bundle one entry point in memory. */
async function bundle(entry, options = {}) {
  const result = await build({
    entryPoints: [entry],
    bundle: true,
    format: "esm",
    target: "es2022",
    minify: true,
    legalComments: "none", // NOTICES.txt carries the full texts
    loader: { ".css": "text" },
    metafile: true,
    write: false,
    ...options,
  });
  return { code: result.outputFiles[0].text, inputs: Object.keys(result.metafile.inputs) };
}

const worker = await bundle("src/graph/worker.ts", { format: "iife" });
const styles = await bundle("style/index.css", { loader: {} });
const view = await bundle("src/index.ts", {
  define: { WORKER_SOURCE: JSON.stringify(worker.code), STYLES: JSON.stringify(styles.code) },
});
const loader = await bundle("src/hosts/loader.ts", { minify: false });
// The view stays a chunk of its own, which JupyterLab fetches only when there is a report to show.
const lab = await bundle("src/lab/index.ts", {
  packages: "external",
  external: ["../index.js"],
  loader: { ".svg": "text" },
  minify: false,
});

for (const folder of ["lib", STATIC]) rmSync(folder, { recursive: true, force: true });
for (const folder of ["lib/lab", STATIC]) mkdirSync(folder, { recursive: true });
writeFileSync("lib/index.js", view.code);
writeFileSync("lib/lab/index.js", lab.code);
writeFileSync(`${STATIC}/view.js`, view.code);
writeFileSync(`${STATIC}/loader.js`, loader.code);

const text = notices([...worker.inputs, ...view.inputs]);
writeFileSync(`${STATIC}/NOTICES.txt`, text);
execFileSync("jupyter-builder", ["build", "."], { stdio: "inherit" });
writeFileSync(`${LABEXTENSION}/NOTICES.txt`, text);
