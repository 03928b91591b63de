// The licence of everything that the view bundles.
import { readdirSync, readFileSync } from "node:fs";

const RULE = "=".repeat(79);

function packageNotice(folder) {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is bundled but has no licence file.`);
  return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
}

/** The notices for the bundled files, and for what arrives compiled into one of them. */
export function notices(inputs) {
  const packages = inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/g) ?? []);
  const sections = [
    "IR Explorer's view includes the following software.",
    ...readdirSync("licenses").map((file) => readFileSync(`licenses/${file}`, "utf8")),
    ...[...new Set(packages)].sort().map(packageNotice),
  ];
  return `${sections.map((text) => text.replaceAll("\r", "").trim()).join(`\n\n${RULE}\n`)}\n`;
}
