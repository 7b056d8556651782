// What the reader has chosen stays with the history's entry, so that Back brings it back.
const chosen = history.state ?? {};
const remember = () => history.replaceState(chosen, "");
addEventListener("hashchange", remember);
// On going back, WebKit resets a box to its default.
const fill = (input, value) => {
  if (input.value !== value) input.value = value;
  return (input.defaultValue = value);
};

function slide(slider) {
  const steps = JSON.parse(slider.querySelector("script").textContent);
  const [typed, range] = slider.querySelectorAll("input");
  const stops = slider.querySelectorAll("button");
  const bound = (text) => Number(text.replace("inf", "Infinity"));
  const above = steps.above.map(bound), upto = steps.upto.map(bound);
  let nearest;

  // Without a step there are no figures, since those of another threshold would pass for its own.
  const show = (step, threshold, note = "") => {
    for (const field of slider.querySelectorAll("[data-field]")) {
      const name = field.dataset.field;
      field.textContent = name === "threshold" ? threshold : steps[name][step] ?? "…";
    }
    for (const stop of stops) stop.setAttribute("aria-pressed", stop.value === threshold);
    slider.querySelector("[role=status]").textContent = note;
    if (step === null) return;
    fill(range, step);
    range.setAttribute("aria-valuetext", (nearest = threshold));
  };
  const find = (text) => {
    const value = Number(text);
    nearest = null;
    if (!text || !Number.isFinite(value)) return show(null, text, "Type a number.");
    const step = above.findLastIndex((low) => low < value);
    if (step >= 0 && value <= upto[step]) return show(step, text);
    nearest = steps.threshold[step + (step < 0 || above[step + 1] - value < value - upto[step])];
    show(null, text, `Press Enter for ${nearest}, the nearest threshold that this page holds.`);
  };
  const set = (text) => find(fill(typed, text));
  const settle = (text) => {
    set((chosen[range.getAttribute("aria-label")] = text));
    remember();
  };

  typed.addEventListener("input", () => find(typed.value.trim().replace(",", ".")));
  typed.addEventListener("change", () => nearest && settle(nearest));
  range.addEventListener("input", () => set(steps.threshold[range.value]));
  range.addEventListener("change", () => settle(nearest));
  for (const stop of stops) stop.addEventListener("click", () => settle(stop.value));
  addEventListener("beforeprint", () => nearest && set(nearest));
  set(chosen[range.getAttribute("aria-label")] ?? slider.dataset.start);
}

// A cell's own text, without its aside.
const lead = (cell) => [...cell.childNodes].map((node) => node.data ?? "").join("").trim();

// Names such as card_payment_fee can then wrap between their words.
function loosen(table) {
  const walker = document.createTreeWalker(table, NodeFilter.SHOW_TEXT);
  for (let text; (text = walker.nextNode()); ) {
    const at = text.data.search(/[a-z]{2}[_/][a-z]{2}/i);
    if (at >= 0) text.splitText(at + 3).before(document.createElement("wbr"));
  }
}

// The order, the search and the heading of a table all follow from one state.
function arrange(listing) {
  const table = listing.querySelector("table"), body = table.tBodies[0], box = table.parentElement;
  const heads = [...table.querySelectorAll("thead th")], input = listing.querySelector("input");
  const state = (chosen[box.getAttribute("aria-label")] ??= { column: -1, sign: 1, text: "" });
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const { compare } = new Intl.Collator("en", { numeric: true });
  const usual = { order: listing.querySelector(".order").textContent };
  usual.extent = listing.querySelector(".extent").textContent;
  const rows = [...body.rows].map((row, place) => {
    const names = [...row.cells].slice(0, table.dataset.keys).map((cell) => plain(lead(cell)));
    return { row, place, names, listed: !row.hidden, total: row.cells[0].matches(".key") };
  });

  const sorted = (shown, { column, sign }) => {
    // Slices come in their own order, which for bins is not that of their names.
    const natural = !column && table.dataset.noun === "slice";
    const keyed = shown.map((item) => {
      const text = lead(item.row.cells[column]);
      const number = heads[column].matches(".number") ? parseFloat(text.replace(/[,<>]/g, "")) : NaN;
      return { ...item, text, number: natural ? item.place : number };
    });
    // Totals, and cells without a number, come last either way.
    return keyed.sort((a, b) => a.total - b.total || isNaN(a.number) - isNaN(b.number)
      || sign * (isNaN(a.number) ? compare(a.text, b.text) : a.number - b.number));
  };
  const apply = () => {
    const wanted = plain(state.text.trim()), head = heads[state.column], texts = { ...usual };
    let shown = rows.filter((r) => (wanted ? r.names.some((name) => name.includes(wanted)) : r.listed));
    const exact = shown.filter(({ names }) => wanted && names.includes(wanted));
    for (const other of heads) other.removeAttribute("aria-sort");
    if (head) {
      shown = sorted(shown, state);
      head.setAttribute("aria-sort", state.sign > 0 ? "ascending" : "descending");
      const ends = head.matches(".number") ? [", lowest first", ", highest first"] : ["", ", reversed"];
      texts.order = `, by ${lead(head.firstChild).replace("\n", " of ")}${ends[+(state.sign < 0)]}`;
    } else if (exact.length && exact.length < shown.length) {
      shown = [...new Set([...exact, ...shown])]; // "66" before "166"
      texts.order = ", exact match first";
    }
    const matches = `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    if (wanted) texts.extent = ` (${matches} match “${state.text.trim()}”)`;
    for (const { row } of rows) row.hidden = true;
    for (const { row } of shown) body.appendChild(row).hidden = false;
    for (const span of listing.querySelectorAll(".order, .extent")) span.textContent = texts[span.className];
    if (input) fill(input, state.text);
    if (input) listing.querySelector("output").value = wanted && `${matches} found`;
    box.scrollTop = 0;
  };
  const change = (changes) => {
    Object.assign(state, changes);
    apply();
    remember();
  };

  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => change({ column, sign: column === state.column ? -state.sign : 1 }));
  });
  input?.addEventListener("input", () => change({ text: input.value }));
  // A long table opens at its first weak slice.
  box.scrollTop = (box.querySelector("th.bad")?.parentElement.offsetTop ?? 0) - box.clientHeight / 3;
  if (state.text || state.column >= 0) apply();
}

// Older browsers leave what is folded out of print.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...folded, ...document.querySelectorAll("details:not([open])")];
  for (const fold of folded) fold.open = true;
});
addEventListener("afterprint", () => folded.splice(0).forEach((fold) => (fold.open = false)));

document.querySelectorAll(".slider").forEach(slide);
for (const table of document.querySelectorAll("table.list")) {
  loosen(table);
  if (table.tBodies[0].rows.length > 5) arrange(table.closest(".listing"));
}
for (const part of document.querySelectorAll(".slider, .find, .scripted")) part.hidden = false;
