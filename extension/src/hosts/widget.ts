/** The view in a live widget. explorer/views/live.py is the other end. */
import type { AnyModel } from "@anywidget/types";

import { mountPlayground } from "../playground/mount";
import { fromJson } from "../report/read";
import { mount } from "../view/mount";
import { CHANGED } from "./bridge";

const SAVE_AFTER_MS = 300; // a pause in typing

interface Done {
  type: string;
  id?: string;
  error?: string | null;
}

function rerun(model: AnyModel, lowerings: string): Promise<void> {
  // Every view of a widget hears every reply.
  const id = Math.random().toString(36).slice(2);
  return new Promise((resolve, reject) => {
    const receive = (message: Done) => {
      if (message.type !== "done" || message.id !== id) return;
      model.off("msg:custom", receive);
      if (message.error) reject(new Error(message.error));
      else resolve();
    };
    model.on("msg:custom", receive);
    model.send({ type: "rerun", id, lowerings });
  });
}

export function mountWidget(element: HTMLElement, model: AnyModel): () => void {
  return (model.get("playground") ? showPlayground : showReport)(element, model);
}

function showPlayground(element: HTMLElement, model: AnyModel): () => void {
  const { session, dispose } = mountPlayground(element);
  session.connect({
    send: (request) => model.send(request),
    listen(receive) {
      model.on("msg:custom", receive);
      return () => model.off("msg:custom", receive);
    },
  });
  let timer: number | undefined;
  const stopSaving = session.saved.subscribe((detail) => {
    window.clearTimeout(timer);
    const save = () => element.dispatchEvent(new CustomEvent(CHANGED, { detail, bubbles: true }));
    if (detail) timer = window.setTimeout(save, session.isCurrent.peek() ? 0 : SAVE_AFTER_MS);
  });
  return () => {
    window.clearTimeout(timer);
    stopSaving();
    dispose();
  };
}

function showReport(element: HTMLElement, model: AnyModel): () => void {
  const choices = model.get("choices") as string[];
  const view = mount(element, {
    kernel: choices.length
      ? { choices, rerun: (name) => rerun(model, name) }
      : { off: "Off: a loaded report has no program to rerun." },
  });
  const draw = () => view.show(() => fromJson(model.get("report")));
  model.on("change:report", draw);
  draw();
  return () => {
    model.off("change:report", draw);
    view.dispose();
  };
}
