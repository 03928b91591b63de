/** Splits a line of TVMScript, which is Python, for highlighting. */

export interface Token {
  kind: "comment" | "string" | "keyword" | "type" | "call" | "name" | "number" | "plain";
  text: string;
}

// The first that matches wins.
const RULES: [Token["kind"], RegExp][] = [
  ["comment", /#.*/],
  ["string", /"(?:[^"\\]|\\.)*"?/],
  ["keyword", /\b(?:class|def|return|with|for|in|if|else|while|and|or|not|True|False|None)\b/],
  ["type", /\b[RT]\.(?:Tensor|Tuple|Shape|Prim|Object|Buffer|u?int\d+|b?float\d+|bool)\b/],
  ["call", /@?\b[RTI]\.[\w.]+/],
  ["name", /[\p{L}_][\p{L}\p{N}_]*/u],
  ["number", /\d[\d.]*(?:e[+-]?\d+)?/],
  ["plain", /[ ()[\],:=]+|[^]/],
];
const TOKEN = new RegExp(RULES.map(([, rule]) => `(${rule.source})`).join("|"), "gu");

export function tokens(line: string): Token[] {
  return [...line.matchAll(TOKEN)].map((match) => ({
    kind: RULES[match.findIndex((group, i) => i > 0 && group !== undefined) - 1]![0],
    text: match[0],
  }));
}
