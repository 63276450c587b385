// Values as text that the user edits: JSON, or else plain text, as in `dive set`.

import { Refused } from "../peer/module";
import type { Value } from "../replica";

/** Anything longer is only described. */
const MAX_LENGTH = 4000;

/** A whole number that the core could hold exactly, and JavaScript cannot. */
function isInexact(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63;
}

export function parseValue(text: string): Value {
  try {
    return JSON.parse(text, (_, value) => {
      if (isInexact(value)) throw new Refused("that number is too large to be exact here; use dive set");
      return value;
    });
  } catch (error) {
    if (error instanceof SyntaxError) return text;
    throw error;
  }
}

function isJson(text: string): boolean {
  try {
    return JSON.parse(text) !== undefined;
  } catch {
    return false;
  }
}

/** The text that `parseValue` reads back as this value, if there is a short one. */
export function spellValue(value: Value): string | undefined {
  let room = MAX_LENGTH;
  const fits = (part: Value): boolean => {
    room -= typeof part === "string" ? part.length + 2 : 2;
    if (room < 0 || part instanceof Uint8Array || isInexact(part)) return false;
    if (Array.isArray(part)) return part.every(fits);
    return typeof part !== "object" || Object.entries(part).every(([key, item]) => fits(key) && fits(item));
  };
  if (!fits(value)) return undefined;
  return typeof value === "string" && !isJson(value) && !/\p{Cc}/u.test(value)
    ? value
    : JSON.stringify(value);
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${Math.round(bytes)} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** A few words on a value that cannot be spelt. */
export function describeValue(value: Value): string {
  if (value instanceof Uint8Array) return formatBytes(value.length);
  if (Array.isArray(value)) return `a list of ${value.length.toLocaleString()}`;
  if (typeof value === "string") return `${value.length.toLocaleString()} characters`;
  if (typeof value !== "object") return `about ${value}`;
  if (value.data instanceof Uint8Array) return `an array of ${formatBytes(value.data.length)}`;
  return `a map of ${Object.keys(value).length.toLocaleString()}`;
}
