/** What a view may ask of the kernel behind it. */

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

/** A kernel that can convert the program again, or the reason that there is none. */
export type Kernel =
  | {
      choices: string[];
      rerun: (name: string) => Promise<void>;
      /** The playground has none: its kernel holds an expression, and no report. */
      request?: Request;
      converters?: Converters;
    }
  | { off: string };
