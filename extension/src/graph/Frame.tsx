/** The outline of an open module call, whose label folds it. */
import { CHARACTER, clip } from "./Card";
import type { Box, Size } from "./framing";
import type { Call } from "./modules";

const PADDING = 8;

const text = (call: Call) => `▾ ${clip(call.label)}`;

export const labelSize = (call: Call): Size => ({
  width: text(call).length * CHARACTER + 2 * PADDING,
  height: 18,
});

export function Frame({ call, box, fold }: { call: Call; box: Box; fold: () => void }) {
  return (
    <g class="frame" transform={`translate(${box.x} ${box.y})`} data-module={call.path}>
      <rect class="outline" width={box.width} height={box.height} rx={7} />
      <g class="label" onClick={fold}>
        <title>{`Fold ${call.path}`}</title>
        <rect width={labelSize(call).width} height={22} rx={7} />
        <text x={PADDING} y={15}>
          {text(call)}
        </text>
      </g>
    </g>
  );
}
