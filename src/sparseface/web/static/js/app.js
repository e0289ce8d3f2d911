// Show the page that the address names, and keep it in step with the gallery.

import { gallery, get } from "./api.js";
import { comparePage } from "./compare.js";
import { toast } from "./dialogs.js";
import { fill, icon } from "./dom.js";
import { groupsPage } from "./groups.js";
import { identifyPage } from "./identify.js";
import { labPage } from "./lab.js";
import { peoplePage } from "./people.js";
import { personPage } from "./person.js";
import { scanPage } from "./scan.js";
import { unknownPage } from "./unknown.js";

// A page is a function that returns its `element`, and perhaps `refresh`, which loads what it shows of the gallery.
const PAGES = {
  identify: { open: identifyPage, section: "identify", title: "Identify" },
  compare: { open: comparePage, section: "identify", title: "Compare" },
  people: { open: peoplePage, section: "people", title: "People" },
  person: { open: personPage, section: "people", title: "People" },
  groups: { open: groupsPage, section: "people", title: "Unknown faces" },
  unknown: { open: unknownPage, section: "people", title: "Unknown faces" },
  scan: { open: scanPage, section: "people", title: "Scan" },
  lab: { open: labPage, section: "lab", title: "Lab" },
};
const POLL_MILLISECONDS = 1500;
const [main, banner, theme] = ["main", "#banner", "#theme"].map((selector) => document.querySelector(selector));
let page;

function route() {
  const [name, query] = location.hash.slice("#/".length).split("?");
  const { open, section, title } = Object.hasOwn(PAGES, name) ? PAGES[name] : PAGES.identify;
  for (const link of document.querySelectorAll("[data-section]")) link.ariaCurrent = link.dataset.section === section ? "page" : null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = `${title} · sparseface`;
  page = open(new URLSearchParams(query));
  fill(main, page.element).focus({ preventScroll: true });
  scrollTo(0, 0);
  page.refresh?.();
}

async function check() {
  const before = gallery.revision;
  try {
    Object.assign(gallery, await get("gallery"));
  } catch (error) {
    return void (fill(banner, error.message).hidden = false);
  }
  banner.hidden = true;
  fill(document.querySelector("#gallery-name"), gallery.name);
  if (!page) route();
  else if (gallery.revision !== before) await page.refresh?.();
}

async function poll() {
  if (!document.hidden || !page) await check();
  setTimeout(poll, POLL_MILLISECONDS);
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "system";
fill(theme, icon("theme")).addEventListener("click", () => {
  const [system, opposite] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  localStorage.theme = root.dataset.theme = root.dataset.theme === opposite ? system : opposite;
});

addEventListener("hashchange", route);
addEventListener("changed", check); // a page has changed the gallery
addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, true));
// A photo dropped beside its target would otherwise replace the app.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
poll();
