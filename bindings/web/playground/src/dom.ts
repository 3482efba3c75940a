// Text reaches the page only through these, as text nodes, so nothing from a model's file can become markup.

export function find<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

export function part(id: string): HTMLElement {
  return find(id, HTMLElement);
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sizeInWords(bytes: number): string {
  if (bytes >= 1e6) return `${(bytes / 1e6).toFixed(1)} MB`;
  return bytes >= 1e3 ? `${(bytes / 1e3).toFixed(1)} kB` : counted(bytes, "byte");
}

export function timeInWords(milliseconds: number): string {
  return `${Number(milliseconds.toPrecision(3))} ms`;
}

/** Shows one button in place of another, and takes the keyboard's focus along. */
export function swapButtons(shown: HTMLElement, hidden: HTMLElement): void {
  const hadFocus = document.activeElement === hidden;
  shown.hidden = false;
  hidden.hidden = true;
  if (hadFocus) shown.focus();
}

export interface Bar {
  label: string;
  note?: string;
  /** From 0 to 1. */
  length: number;
  figure: string;
}

/** A table, which a screen reader can read too. */
export function barChart(bars: Bar[]): HTMLElement {
  const rows = bars.map(({ label, note, length, figure }) => {
    const heading = element("th", "", label, ...(note ? [" ", element("span", "note", note)] : []));
    heading.scope = "row";
    const bar = element("div", "bar");
    bar.style.width = `${100 * (length || 0)}%`;
    return element("tr", "", heading, element("td", "", bar), element("td", "", figure));
  });
  return element("table", "", ...rows);
}
