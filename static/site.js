// Conveniences on top of pages that are complete without them: results as you type, pages that fill in
// while probes finish, copy buttons, name suggestions and the choice of light or dark.

(() => {
  "use strict";

  const TYPING_PAUSE_MS = 90;
  const FIRST_LOOK_MS = 2500;
  const LONGEST_WAIT_MS = 30_000;
  const root = document.documentElement;

  root.classList.add("js");
  remembered((storage) => {
    const theme = storage.getItem("theme");
    if (theme) root.dataset.theme = theme;
  });

  /**
   * Storage throws where a visitor has turned it off. The choice then lasts for one page.
   * @param {(storage: Storage) => void} use
   */
  function remembered(use) {
    try {
      use(localStorage);
    } catch {
      return;
    }
  }

  /** @type {AbortController | undefined} */
  let loading;

  /**
   * Fetches a page, and gives up on the one before.
   * @param {string} url
   * @returns {Promise<Document | undefined>}
   */
  async function load(url) {
    loading?.abort();
    const own = (loading = new AbortController());
    try {
      const response = await fetch(url, { signal: own.signal });
      return new DOMParser().parseFromString(await response.text(), "text/html");
    } catch {
      return undefined;
    } finally {
      if (loading === own) loading = undefined;
    }
  }

  /**
   * Puts another page's content in this one, and leaves the search field as it is.
   * @param {Document} page
   */
  function show(page) {
    const content = page.getElementById("content");
    if (!content) return;
    // The home page has its heading already, above the field.
    const total = document.querySelector(".hero") && content.querySelector("h1");
    total?.setAttribute("aria-level", "2");
    document.getElementById("content")?.replaceWith(content);
    document.title = page.title;
    const form = document.querySelector(".search");
    form?.querySelectorAll("[type=hidden]").forEach((field) => field.remove());
    form?.append(...page.querySelectorAll(".search [type=hidden]"));
  }

  /**
   * @param {string} url
   * @param {boolean} isNewEntry Whether Back should return to what is shown now.
   */
  async function showResults(url, isNewEntry) {
    const page = await load(url);
    if (!page) return;
    show(page);
    history[isNewEntry ? "pushState" : "replaceState"](null, "", url);
    shownAddress = location.pathname + location.search;
    const announcer = document.getElementById("announcer");
    if (announcer) announcer.textContent = document.getElementById("total")?.textContent ?? "";
  }

  let shownAddress = location.pathname + location.search;
  addEventListener("popstate", () => {
    if (location.pathname + location.search !== shownAddress) location.reload();
  });

  /** @param {HTMLFormElement} form */
  function search(form) {
    const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)]);
    const query = new URLSearchParams(fields.filter(([, value]) => value)).toString();
    void showResults(query ? `/packages?${query}` : "/packages", location.pathname !== "/packages");
  }

  /** @param {HTMLInputElement} field */
  async function suggestNames(field) {
    const words = field.value.trim().slice(0, 214);
    const response = await fetch(`/api/v1/packages?limit=8&q=${encodeURIComponent(words)}`).catch(() => undefined);
    /** @type {{ items: { name: string }[] }} */
    const found = response?.ok ? await response.json() : { items: [] };
    field.list?.replaceChildren(...found.items.map((item) => new Option("", item.name)));
  }

  let typing = 0;
  addEventListener("input", ({ target }) => {
    if (!(target instanceof HTMLInputElement)) return;
    const form = target.id === "q" ? target.form : null;
    if (!form && target.list?.id !== "names") return;
    clearTimeout(typing);
    typing = setTimeout(() => (form ? search(form) : void suggestNames(target)), TYPING_PAUSE_MS);
  });
  addEventListener("submit", () => {
    clearTimeout(typing);
    loading?.abort();
  });

  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("textarea, select, input:not([type=checkbox])");
    const field = document.getElementById("q");
    if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey && field instanceof HTMLInputElement) {
      event.preventDefault();
      field.focus();
      field.select();
    }
  });

  /** @param {Element} button */
  async function copy(button) {
    const text = button.previousElementSibling;
    if (!text) return;
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // There is no clipboard on a plain HTTP address.
      getSelection()?.selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }

  function switchTheme() {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    const theme = isDark ? "light" : "dark";
    root.dataset.theme = theme;
    remembered((storage) => storage.setItem("theme", theme));
  }

  addEventListener("click", ({ target }) => {
    const button = target instanceof Element ? target.closest("button") : null;
    if (button?.matches(".copy")) void copy(button);
    if (button?.matches(".theme")) switchTheme();
  });

  /** Whether replacing the content would lose something that the visitor has opened, chosen or typed. */
  function isInUse() {
    const content = document.getElementById("content");
    const fields = [...(content?.querySelectorAll("input, textarea") ?? [])];
    const isEdited = fields.some(
      (field) => (field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && field.value !== field.defaultValue,
    );
    const isHeld = content?.querySelector("details[open], input:checked, :focus-visible");
    return isEdited || Boolean(isHeld) || getSelection()?.isCollapsed === false;
  }

  /** @param {number} waitMs */
  function lookForNews(waitMs) {
    setTimeout(async () => {
      const isDue = document.querySelector("#content[data-waiting]") && !document.hidden && !loading && !isInUse();
      const page = isDue ? await load(location.href) : undefined;
      const content = page?.getElementById("content");
      // An error is news only when it says that the package does not exist.
      const isAnswer = content && !content.querySelector("[data-retry]");
      const hasNews = isAnswer && !isInUse() && content.textContent !== document.getElementById("content")?.textContent;
      if (page && hasNews) show(page);
      lookForNews(hasNews || !isDue ? FIRST_LOOK_MS : Math.min(waitMs * 1.15, LONGEST_WAIT_MS));
    }, waitMs);
  }
  lookForNews(FIRST_LOOK_MS);
})();
