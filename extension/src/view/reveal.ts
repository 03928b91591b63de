/** Scroll a box to one of its descendants. `scrollIntoView` would move the notebook too. */
export function reveal(box: Element | null, selector: string, place: "nearest" | "middle"): void {
  const child = box?.querySelector(selector);
  if (!box || !child) return;
  const outer = box.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  const above = inner.top - outer.top;
  const below = inner.bottom - outer.bottom;
  if (above >= 0 && below <= 0) return;
  if (inner.height > outer.height) box.scrollTop += above;
  else if (place === "middle") box.scrollTop += (above + below) / 2;
  else box.scrollTop += above < 0 ? above : below;
}
