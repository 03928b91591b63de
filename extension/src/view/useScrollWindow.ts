/** The stretch of a long scrolling box that is worth drawing. */
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

// In pixels. It moves in steps, so that most scrolling redraws nothing.
const STEP = 1000;

export function useScrollWindow(box: RefObject<HTMLElement | null>): [top: number, bottom: number] {
  const [step, setStep] = useState(0);
  useLayoutEffect(() => {
    const element = box.current!;
    const follow = () => setStep(Math.floor(element.scrollTop / STEP));
    element.addEventListener("scroll", follow, { passive: true });
    return () => element.removeEventListener("scroll", follow);
  }, []);
  return [(step - 1) * STEP, (step + 1) * STEP + window.innerHeight];
}
