/** How the view shares the keyboard with the notebook around it. */

const hasModifier = (event: KeyboardEvent) => event.ctrlKey || event.metaKey || event.altKey;

/** A keydown handler that runs the action for a plain key, if there is one. */
export function onKeys(actions: Record<string, () => void>) {
  return (event: KeyboardEvent) => {
    const action = actions[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  };
}

/**
 * Plain keys stay in the view: in a notebook they would change cell, cut one or delete one.
 * Escape, Shift+Enter and every chord still reach the host.
 */
export function keepPlainKeys(event: KeyboardEvent): void {
  const forHost = event.key === "Escape" || (event.key === "Enter" && event.shiftKey);
  if (!forHost && !hasModifier(event)) event.stopPropagation();
}
