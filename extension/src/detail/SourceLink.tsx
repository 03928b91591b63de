/** Words that lead to a source line's cell or file, where the host can open it. */
import { useContext } from "preact/hooks";

import type { Source } from "#model";
import { HostContext } from "../view/host";

export function SourceLink({ source, text }: { source: Source; text: string }) {
  const { openSource } = useContext(HostContext);
  if (!openSource) return <>{text}</>;
  return (
    <button
      type="button"
      class="source-link"
      title={`Go to line ${source.line} of ${source.label}`}
      onClick={() => openSource(source)}
    >
      {text}
    </button>
  );
}
