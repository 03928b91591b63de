/** Flips one cell of a mask that is written as a nested list, and leaves the spacing alone. */

export function toggled(text: string, shape: number[], position: number[]): string {
  let remaining = position.reduce((flat, at, axis) => flat * shape[axis]! + at, 0);
  return text.replace(/True|False/g, (word) => {
    if (remaining-- !== 0) return word;
    return word === "True" ? "False" : "True";
  });
}
