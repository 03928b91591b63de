/** Opens the view as a tab of its own, where the host has tabs. */
import { useContext } from "preact/hooks";

import { HostContext } from "./host";

export function TabButton({ title, before }: { title: string; before?: () => void }) {
  const { openTab } = useContext(HostContext);
  if (!openTab) return null;
  const open = () => {
    before?.();
    openTab(title);
  };
  return (
    <button
      type="button"
      class="to-tab"
      aria-label="Open in a tab"
      title="Open in a tab"
      onClick={open}
    >
      <svg viewBox="0 0 16 16" width="14" height="14" aria-hidden="true">
        <path d="M9.5 2H14v4.5M14 2L8 8M6.5 3H2v11h11V9.5" />
      </svg>
    </button>
  );
}
