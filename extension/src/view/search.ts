/** Finds nodes by op, module, shape or line. A node must match every term of the query. */
import { dimText } from "../report/format";
import type { Lookup } from "../report/lookup";
import type { Node } from "../report/schema";

/** What a node is found by, in the form that `squeezed` gives a query. */
interface Card {
  node: Node;
  op: string;
  module: string;
  /** Each as "(,2,3,)", so that whole sizes and whole shapes are both substrings. */
  shapes: string;
  rest: string;
}

type Test = (card: Card) => boolean;

const TERM = /(?:(op|module|shape|line): ?)?(\([^)]*\)?|\S+)/g;
const SIZES = /^(?:\(.*|\d+(?:[x×]\d+)+|[\w?*+-]+(?:,[\w?*+-]*)+)$/;

const squeezed = (text: string) => text.toLowerCase().replace(/, +/g, ",");

function cardOf(lookup: Lookup, node: Node): Card {
  const bindings = lookup.bindingsOf(node);
  const types = [...node.expected, ...(node.actual ?? []), ...bindings.flatMap((b) => b.types)];
  const shapes = types.map(({ shape }) => shape && ["(", ...shape.map(dimText), ")"].join());
  const { source } = node;
  const rest = [source?.expression, source?.label, lookup.verdictOf(node)];
  return {
    node,
    op: [node.name, node.op, node.origin, ...bindings.map((b) => b.op)].join("\n").toLowerCase(),
    module: node.module.toLowerCase(),
    shapes: shapes.join("\n").toLowerCase().replaceAll(" ", ""),
    rest: squeezed(
      [...rest, ...bindings.map((b) => b.name), ...types.map((t) => t.dtype)].join("\n"),
    ),
  };
}

/** A number must be whole, so that "layer.1" does not find layer 10. */
function wordTest(word: string): (text: string) => boolean {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const before = /^\d/.test(word) ? "(?<!\\d)" : "";
  const pattern = new RegExp(before + literal + (/\d$/.test(word) ? "(?!\\d)" : ""));
  return (text) => pattern.test(text);
}

/** "(2,3)" is a whole shape, "(2,3" its start, and "2,3" or "2x3" any run of its axes. */
function shapeTest(text: string): Test {
  const sizes = text.replace(/[() ]/g, "").split(/,|(?<=\d)[x×](?=\d)/);
  const [start, end] = [text.startsWith("(") ? "(" : "", text.endsWith(")") ? ")" : ""];
  const wanted = [start, ...sizes.filter(Boolean), end].join();
  return ({ shapes }) => shapes.includes(wanted);
}

const lineTest =
  (line: string, file = ""): Test =>
  ({ node: { source } }) =>
    source?.line === Number(line) && source.label.toLowerCase().includes(file);

function termTest(field: string | undefined, text: string): Test {
  const has = wordTest(text);
  if (field === "op" || field === "module") return (card) => has(card[field]);
  if (field === "line") return lineTest(text);
  if (field === "shape" || SIZES.test(text)) return shapeTest(text);
  const place = /^([^[:]*|in\[\d+\]):(\d+)$/.exec(text);
  if (place) return lineTest(place[2]!, place[1]);
  if (!/^\d+$/.test(text)) return ({ op, module, rest }) => has(op) || has(module) || has(rest);
  const tests = [shapeTest(text), lineTest(text)];
  return (card) => has(card.module) || tests.some((test) => test(card));
}

const indexes = new WeakMap<Lookup, Card[]>();

/** In graph order. Guards are left out, as they are of the graphs. */
export function search(lookup: Lookup, query: string): Node[] {
  let cards = indexes.get(lookup);
  if (!cards) {
    const nodes = lookup.report.nodes.filter((node) => !lookup.isQuietGuard(node));
    indexes.set(lookup, (cards = nodes.map((node) => cardOf(lookup, node))));
  }
  const terms = squeezed(query).replace(/\bline +(?=\d)/g, "line:");
  const tests = [...terms.matchAll(TERM)].map(([, field, text]) => termTest(field, text!));
  return cards.filter((card) => tests.every((test) => test(card))).map(({ node }) => node);
}
