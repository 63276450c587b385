// Building elements. A string among the children is always text, and never markup.

type Child = Node | string | false | undefined;

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], "style" | "innerHTML" | "outerHTML">> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

/** One of the places in `index.html`. */
export function slot(id: string): HTMLElement {
  return document.getElementById(id)!;
}

export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/** Whether a key is meant for the world, and not for a field, a dialog or the browser. */
export function isShortcut(event: KeyboardEvent): boolean {
  const isTyping =
    event.target instanceof Element && event.target.closest("input, select, textarea, dialog") !== null;
  return !(isTyping || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey);
}

/** Strokes on a square of 24. */
const ICONS = {
  box: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  sphere: "M12 3a9 9 0 100 18 9 9 0 000-18zM3 12c2 4.5 16 4.5 18 0",
  cylinder: "M5 6c0-4 14-4 14 0S5 10 5 6v12c0 4 14 4 14 0V6",
  cone: "M4.5 17.5L12 3l7.5 14.5c0 4.5-15 4.5-15 0z",
  text: "M5 7V4h14v3M12 4v16M9 20h6",
  orbit:
    "M12 9a3 3 0 100 6 3 3 0 000-6zM20.5 9A9 9 0 004.5 7M3.5 15a9 9 0 0016 2M21 4.5V9h-4.5M3 19.5V15h4.5",
  walk: "M13 3a1.5 1.5 0 100 3 1.5 1.5 0 000-3zM7 12l2-3.5h4l2 3.5 3 1M12 8.5L11 14l3 3v4M11 14l-1.5 4L7 21",
  frame: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M12 10a2 2 0 100 4 2 2 0 000-4z",
  trails: "M3 19c6 0 4-11 12-12M18.5 4a2.5 2.5 0 100 5 2.5 2.5 0 000-5z",
  tree: "M4 5h10M7 5v14h4M7 12h4M14 12h6M14 19h6",
  headset: "M3 8h18v9h-6l-3-3-3 3H3z",
  speaker: "M4 9.5h3.5L12 5.5v13l-4.5-4H4zM15.5 9c1.5 1.5 1.5 4.5 0 6M18 6c3.5 3 3.5 9 0 12",
  microphone: "M9 6c0-4 6-4 6 0v5c0 4-6 4-6 0zM5.5 11c0 8.5 13 8.5 13 0M12 17.5V21",
  close: "M7 7l10 10M17 7L7 17",
  plus: "M12 6v12M6 12h12",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  chevron: "M10 7l5 5-5 5",
  person: "M12 4a4 4 0 100 8 4 4 0 000-8zM4.5 20c1-7 14-7 15 0",
  light: "M9.5 17c0-3-3.5-4-3.5-8 0-8 12-8 12 0 0 4-3.5 5-3.5 8zM10 21h4",
  gateway: "M6 21V10c0-9 12-9 12 0v11M3 21h18",
  folder: "M3 6h7l2 2.5h9V19H3z",
  axes: "M10 14V4M10 14h10M10 14l-6 6",
};

export type Icon = keyof typeof ICONS;

export function icon(name: Icon): SVGSVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/** A button that shows only an icon, unless it is given a caption. */
export function button(name: Icon, label: string, onclick: () => void, caption?: string): HTMLButtonElement {
  const text = caption && el("span", {}, caption);
  return el(
    "button",
    { type: "button", title: label, ariaLabel: label, onclick },
    icon(name),
    text || undefined,
  );
}

/**
 * A text field that commits on Enter or on being left, and not on Escape. `restore` then shows what
 * the world holds, which a field with the focus never does.
 */
export function field(label: string, commit: (text: string) => void, restore: () => void): HTMLInputElement {
  const input = el("input", { ariaLabel: label, spellcheck: false });
  let isEdited = false;
  input.oninput = () => (isEdited = true);
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") isEdited = false;
    if ((key === "Enter" || key === "Escape") && !isComposing) input.blur();
  };
  input.onblur = () => {
    if (isEdited) commit(input.value);
    isEdited = false;
    restore();
  };
  return input;
}
