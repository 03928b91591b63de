/** Pan and zoom for one drawing. */
import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";

import type { Frame, Size } from "./framing";

const CLICK_DISTANCE = 4;

/** A plain wheel and one finger scroll the notebook. A trackpad's pinch arrives as Ctrl+wheel. */
function isGesture(event: MouseEvent | TouchEvent): boolean {
  if (event.type === "wheel") return event.ctrlKey || event.metaKey;
  return "touches" in event ? event.touches.length > 1 : event.button === 0;
}

export class Camera {
  private readonly behaviour = zoom<HTMLElement, unknown>();
  private readonly resizes = new ResizeObserver(() => this.update());
  /** Kept until the user moves, so that a pane that is resized or was hidden frames it again. */
  private goal?: (pane: Size) => Frame;

  constructor(
    private readonly pane: HTMLElement,
    private readonly scene: SVGGElement,
  ) {
    this.behaviour
      .scaleExtent([0.02, 3])
      .clickDistance(CLICK_DISTANCE)
      .filter(isGesture)
      // d3's own rate suits a pinch, and makes one notch of a wheel a fourfold jump.
      .wheelDelta(({ deltaY }: WheelEvent) => -Math.max(-25, Math.min(25, deltaY)) / 100)
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        if (sourceEvent) {
          this.goal = undefined;
          scene.classList.remove("gliding");
        }
        scene.style.transform = `translate(${transform.x}px, ${transform.y}px) scale(${transform.k})`;
      });
    select(pane).call(this.behaviour).on("dblclick.zoom", null);
    this.resizes.observe(pane);
  }

  aim(goal: (pane: Size) => Frame, glide: boolean): void {
    this.goal = goal;
    this.scene.classList.toggle("gliding", glide);
    this.update();
  }

  zoomBy(factor: number): void {
    this.goal = undefined;
    this.scene.classList.add("gliding");
    this.behaviour.scaleBy(select(this.pane), factor);
  }

  dispose(): void {
    this.resizes.disconnect();
  }

  private update(): void {
    const { clientWidth: width, clientHeight: height } = this.pane;
    if (!this.goal || !width || !height) return;
    const { x, y, k } = this.goal({ width, height });
    this.behaviour.transform(select(this.pane), zoomIdentity.translate(x, y).scale(k));
  }
}
