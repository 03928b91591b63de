/** Examples to start from, a topic at a time. */
import { useLayoutEffect, useRef } from "preact/hooks";

import { onKeys } from "../view/keys";
import type { Example, Group } from "./protocol";

interface Props {
  groups: Group[];
  topic: number;
  current: string | undefined;
  onTopic: (topic: number) => void;
  onPick: (example: Example) => void;
  onClose: () => void;
}

export function Gallery({ groups, topic, current, onTopic, onPick, onClose }: Props) {
  const root = useRef<HTMLDivElement>(null);
  const buttons = () => [...root.current!.querySelectorAll("button")];
  // The panel is drawn below the operands, which Tab would otherwise visit first.
  useLayoutEffect(() => buttons()[topic]?.focus({ preventScroll: true }), []);

  const move = (by: number) => () => {
    const all = buttons();
    all[all.findIndex((button) => button.matches(":focus")) + by]?.focus();
  };
  const arrows = onKeys({
    ArrowLeft: move(-1),
    ArrowUp: move(-1),
    ArrowRight: move(1),
    ArrowDown: move(1),
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key !== "Escape") return arrows(event);
    event.stopPropagation();
    onClose();
  };

  return (
    <div class="gallery" role="group" aria-label="Examples" ref={root} onKeyDown={onKeyDown}>
      <div class="gallery-topics">
        {groups.map(({ title, examples }, i) => (
          <button key={title} type="button" aria-pressed={i === topic} onClick={() => onTopic(i)}>
            {title} <span>{examples.length}</span>
          </button>
        ))}
      </div>
      <div class="gallery-examples">
        {groups[topic]?.examples.map((example) => (
          <button
            key={example.title}
            type="button"
            aria-current={example.title === current}
            onClick={() => onPick(example)}
          >
            <code>{example.expression}</code> <span>{example.title}</span>
          </button>
        ))}
      </div>
    </div>
  );
}
