/** The kinds of field that reports and lessons are made of. */
import * as v from "valibot";

export const text = v.string();
export const int = v.custom<number>(Number.isInteger);
// A field that has a default in Python may be left out.
export const list = <T extends v.GenericSchema>(item: T) => v.optional(v.array(item), []);
export const maybe = <T extends v.GenericSchema>(item: T) => v.nullish(item, null);
export const words = v.optional(text, "");
export const flag = v.optional(v.boolean(), false);

/** A list that is checked in one step and not copied. A large report has some 100,000 of them. */
const plainList = <T>(isItem: (item: unknown) => boolean) =>
  v.custom<T[]>((value) => Array.isArray(value) && value.every(isItem));

export const names = plainList<string>((item) => typeof item === "string");
export const Shape = plainList<number | string | null>(
  (size) => Number.isInteger(size) || typeof size === "string" || size === null,
);
