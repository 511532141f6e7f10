// Light or dark, for the page and for plugins' own pages in it.

const themeKey = "paddock.theme";

/** The colour schemes to choose from: both, unless the person has chosen one. */
export const theme = () => localStorage.getItem(themeKey) || "light dark";

/** Switches to the theme that the system does not use, or back to following it. */
export function switchTheme() {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(themeKey, theme() === other ? "" : other);
  applyTheme();
}

export function applyTheme() {
  document.querySelector("meta[name=color-scheme]")?.setAttribute("content", theme());
  for (const frame of document.querySelectorAll("iframe")) frame.contentWindow?.postMessage({ theme: theme() }, "*");
}
