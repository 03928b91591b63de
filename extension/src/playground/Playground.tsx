/** The playground's screen: the editor, the lesson, and the conversion. */
import { useMemo, useRef, useState } from "preact/hooks";

import { LessonView } from "../lesson/LessonView";
import { readAs } from "../report/read";
import { Conversion, useReport, Verdict } from "./Conversion";
import { Editor } from "./Editor";
import { Gallery } from "./Gallery";
import type { Example } from "./protocol";
import type { Offline, Session } from "./session";

function OfflineBanner({ text, waiting, remedy }: Offline) {
  return (
    <p class="playground-offline" role={waiting ? "status" : "alert"} data-waiting={!!waiting}>
      <span class={waiting ? "busy" : undefined}>{text}</span>
      {remedy && (
        <button type="button" class="playground-button" onClick={remedy.run}>
          {remedy.label}
        </button>
      )}
    </p>
  );
}

function LessonPane({ session }: { session: Session }) {
  const data = session.lesson.value;
  const lesson = useMemo(() => (data ? readAs("lesson", data) : null), [data]);
  const outdated = session.problem.value !== null;
  const toggle = useMemo(() => session.toggleMask.bind(session), [session]);
  if (!lesson) return null;
  return (
    <div
      class="playground-lesson"
      data-outdated={outdated}
      data-lags={session.lags.value}
      inert={outdated}
    >
      <LessonView lesson={lesson} onToggleMask={session.offline.value ? undefined : toggle} />
    </div>
  );
}

function Controls({ session }: { session: Session }) {
  const [open, setOpen] = useState(false);
  const [topic, setTopic] = useState(0);
  const button = useRef<HTMLButtonElement>(null);
  const groups = session.gallery.value;
  const offline = session.offline.value !== null;
  const current = groups[topic]?.examples.find(
    ({ expression, operands }) =>
      expression === session.draft.value?.expression &&
      Object.entries(operands).every(([name, text]) => session.typed(name) === text),
  );
  const close = () => {
    setOpen(false);
    button.current?.focus();
  };
  const pick = ({ expression, operands }: Example) => {
    session.edit({ expression, operands });
    close();
  };
  return (
    <>
      <Editor session={session}>
        <button
          type="button"
          class="playground-button gallery-button"
          ref={button}
          aria-expanded={open}
          disabled={offline}
          onClick={() => setOpen(!open)}
        >
          Gallery
        </button>
      </Editor>
      {open && !offline && (
        <Gallery
          groups={groups}
          topic={topic}
          current={current?.title}
          onTopic={setTopic}
          onPick={pick}
          onClose={close}
        />
      )}
    </>
  );
}

export function Playground({ session }: { session: Session }) {
  const report = useReport(session);
  const conversion = useRef<HTMLDivElement>(null);
  const offline = session.offline.value;
  const started = session.draft.value !== null;
  const reveal = () => conversion.current?.scrollIntoView({ block: "nearest" });
  return (
    <section class="playground" aria-label="Indexing playground">
      <div class="playground-top">
        <div class="playground-title">
          <h3>Indexing playground</h3>
          {started && <Verdict session={session} report={report} onClick={reveal} />}
        </div>
        {offline && <OfflineBanner {...offline} />}
        {started && <Controls session={session} />}
      </div>
      <LessonPane session={session} />
      {started && (
        <div class="conversion" ref={conversion}>
          <Conversion session={session} report={report} />
        </div>
      )}
    </section>
  );
}
