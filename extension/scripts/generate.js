// Writes generated/ from explorer/report/, which is the only place that describes the format.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { env } from "node:process";

import { validator } from "@exodus/schemasafe";
import { compile } from "json-schema-to-typescript";

// What the compiled modules use of Python's library. PScript's own `in` knows no set.
const LIBRARY = `
const set = (items) => new Set(items);
const math = { prod: (numbers) => numbers.reduce((a, b) => a * b, 1) };
const re = { sub: (pattern, to, text) => text.replace(new RegExp(pattern, "g"), to) };
var _pyfunc_op_contains = (item, all) => (all instanceof Set ? all.has(item) : all.includes(item));
`;

/** Of `{ [name]: data }`. It fills in a field that has a default, as Python's reader does. */
function validation(schema) {
  const options = { useDefaults: true, includeErrors: true, isJSON: true };
  return `export const validate = ${validator(schema, options).toModule()}`;
}

/** Of what has been validated, and so has every field. */
function types(schema) {
  const adapted = JSON.parse(JSON.stringify(schema), (_, part) => {
    if (part?.properties) return { ...part, required: Object.keys(part.properties) };
    // The library knows a tuple only by its older keyword.
    return part?.prefixItems ? { ...part, items: part.prefixItems } : part;
  });
  return compile(adapted, "Validated", {
    additionalProperties: false,
    bannerComment: "",
    maxItems: -1,
    unreachableDefinitions: true,
  });
}

const printed = execFileSync(env.PYTHON ?? "python", ["scripts/model.py"]);
const model = JSON.parse(printed);
const constants = Object.entries(model.constants).map(
  ([name, value]) => `export const ${name} = ${JSON.stringify(value)} as const;`,
);
const files = {
  "model.ts": [await types(model.schema), ...constants].join("\n"),
  "validate.js": validation(model.schema),
};
for (const [name, code] of Object.entries(model.scripts)) {
  files[`${name}.js`] = `${code}\n${LIBRARY}\nexport { ${name} };`;
}

rmSync("generated", { recursive: true, force: true });
mkdirSync("generated");
for (const [name, text] of Object.entries(files)) {
  writeFileSync(`generated/${name}`, `// Written by scripts/generate.js.\n${text}\n`);
}
