// Numbers and messages as the pages show them.

export const count = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const fileName = (path) => path.split(/[/\\]/).pop();

/** The library's messages start in lower case and have no full stop. One that starts with a file's name keeps its case. */
export function sentence(text) {
  const start = /^[a-z]+ /.test(text) ? text[0].toUpperCase() : text[0];
  return start + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}
