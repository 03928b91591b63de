/** The kinds of field that reports and lessons are made of. */
import * as v from "valibot";

export const text = v.string();
export const int = v.pipe(v.number(), v.integer());
// A field that has a default in Python may be left out.
export const list = <T extends v.GenericSchema>(item: T) => v.optional(v.array(item), []);
export const maybe = <T extends v.GenericSchema>(item: T) => v.nullish(item, null);
export const words = v.optional(text, "");
export const flag = v.optional(v.boolean(), false);

export const Shape = v.array(v.union([int, text, v.null()]));
