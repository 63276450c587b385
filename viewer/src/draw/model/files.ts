// A model's names for its files. They are only ever looked up among those that its entity holds.

/** A name as seen from the model's folder, as in docs/types.md. */
export function resolve(referrer: string, name: string): string {
  const folder = referrer.slice(0, Math.max(referrer.lastIndexOf("/"), 0));
  if (isAbsolute(name)) return name.replaceAll("\\", "/");
  return isAbsolute(folder) ? `${folder}/${tidy(name)}` : tidy(`${folder}/${name}`);
}

function isAbsolute(name: string): boolean {
  return /^([/\\]|[a-z][a-z\d+.-]*:)/i.test(name);
}

function tidy(path: string): string {
  const steps: string[] = [];
  for (const step of path.split(/[/\\]/)) {
    if (step === ".." && (steps.at(-1) ?? "..") !== "..") steps.pop();
    else if (step !== "" && step !== ".") steps.push(step);
  }
  return steps.join("/");
}

/** These formats are older than UTF-8, and most of their files came from Windows. */
export function decodeText(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder("windows-1252").decode(bytes);
  }
}
