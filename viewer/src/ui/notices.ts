// Telling the user things, and asking.

import { el, slot } from "./dom";

const SHOWN_FOR = 5000;

let timer = 0;

/** Shows a line for a few seconds, in place of the one before. */
export function notify(text: string): void {
  const notice = slot("notice");
  notice.textContent = text;
  notice.hidden = false;
  clearTimeout(timer);
  timer = window.setTimeout(() => (notice.hidden = true), SHOWN_FOR);
}

export interface Question {
  title: string;
  text: string;
  /** What agreeing is called. */
  action: string;
  field?: HTMLElement;
}

export function ask({ title, text, action, field }: Question): Promise<boolean> {
  const agree = el("button", { className: "primary", value: "yes", autofocus: true }, action);
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = el(
    "form",
    { method: "dialog" },
    el("h2", {}, title),
    el("p", {}, text),
    field,
    el("footer", {}, cancel, agree),
  );
  const dialog = document.body.appendChild(el("dialog", { className: "card" }, form));
  slot("notice").hidden = true;
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
