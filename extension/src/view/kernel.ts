/** What a view may ask of the kernel behind it. */
import { signal } from "@preact/signals";

/** Resolves to the kernel's result, or rejects with its explanation. */
export type Request = (
  type: string,
  details?: Record<string, unknown>,
  onProgress?: (text: string) => void,
) => Promise<unknown>;

/** A choice in the converter picker. It mirrors explorer/apps/notebook/offers.py. */
export interface Offer {
  key: string;
  converter: string;
  place: string;
  lack: string | null;
}

export interface Converters {
  offers: Offer[];
  current: string;
  pick: (key: string) => Promise<void>;
}

/** The keywords of the converter's own call and of what runs its result, as Python text. */
export type Keywords = Partial<Record<"options" | "runtime", string>>;

export interface Kernel {
  /** Why there is none. The other fields are then absent. */
  off?: string;
  /** The lowerings that it can convert the program again with. */
  choices?: string[];
  rerun?: (name: string) => Promise<void>;
  /** The playground has none: its kernel holds an expression, and no report. */
  request?: Request;
  converters?: Converters;
  keywords?: { current: Keywords; apply: (typed: Keywords) => Promise<void> };
}

export type Answer<T> =
  | { is: "idle" }
  | { is: "waiting"; text: string }
  | { is: "failed"; text: string }
  | { is: "done"; result: T };

/** A request, and how far the kernel has got with it. */
export class Question<T> {
  readonly answer = signal<Answer<T>>({ is: "idle" });

  /** Whether there is neither an answer nor one on its way. */
  get isOpen(): boolean {
    return ["idle", "failed"].includes(this.answer.value.is);
  }

  async ask(send: (onProgress: (text: string) => void) => Promise<unknown>): Promise<void> {
    const wait = (text: string) => (this.answer.value = { is: "waiting", text });
    wait("Waiting for the kernel…");
    try {
      this.answer.value = { is: "done", result: (await send(wait)) as T };
    } catch (error) {
      this.answer.value = { is: "failed", text: (error as Error).message };
    }
  }
}
