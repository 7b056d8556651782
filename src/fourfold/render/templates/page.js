function slide(slider) {
  const steps = JSON.parse(slider.querySelector("script").textContent);
  const [typed, range] = slider.querySelectorAll("input");
  const stops = slider.querySelectorAll("button");
  const remark = slider.querySelector("[role=status]");
  const bound = (text) => Number(text.replace("inf", "Infinity"));
  const above = steps.above.map(bound), upto = steps.upto.map(bound);

  const show = (step, threshold, note = "") => {
    range.value = step;
    range.setAttribute("aria-valuetext", threshold);
    for (const { dataset, firstChild } of slider.querySelectorAll("[data-field]")) {
      firstChild.data = dataset.field === "threshold" ? threshold : steps[dataset.field][step];
    }
    for (const stop of stops) stop.setAttribute("aria-pressed", stop.value === threshold);
    remark.textContent = note;
  };
  const find = (text) => {
    const value = Number(text.replace(",", "."));
    if (!text || !Number.isFinite(value)) {
      remark.textContent = `Type a number. These figures are for ${range.getAttribute("aria-valuetext")}.`;
      return;
    }
    const step = above.findLastIndex((low) => low < value);
    if (step >= 0 && value <= upto[step]) return show(step, text.replace(",", "."));
    const later = step < 0 || above[step + 1] - value < value - upto[step];
    const nearest = steps.threshold[step + later];
    show(step + later, nearest, `These figures are for ${nearest}, the nearest threshold that this page holds.`);
  };
  const set = (text) => find((typed.value = text));

  for (const field of slider.querySelectorAll("[data-field]")) field.append("");
  typed.addEventListener("input", () => find(typed.value.trim()));
  range.addEventListener("input", () => show(range.value, (typed.value = steps.threshold[range.value])));
  for (const stop of stops) stop.addEventListener("click", () => set(stop.value));
  set(slider.dataset.start);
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

function sort(table) {
  const body = table.tBodies[0];
  const heads = [...table.querySelectorAll("thead th")];
  // Slices come in their own order, which for bins is not that of their names.
  const places = new Map(table.dataset.noun === "slice" ? [...body.rows].map((row, at) => [row, at]) : []);
  const { compare } = new Intl.Collator("en", { numeric: true });
  heads.forEach((head, column) => {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const keyed = [...body.rows].map((row) => {
        const text = lead(row.cells[column]);
        const place = (column ? null : places.get(row)) ?? NaN;
        const number = head.matches(".number") ? parseFloat(text.replace(/[,<>]/g, "")) : place;
        return { row, text, number, total: row.cells[0].matches(".key") };
      });
      // Totals, and cells without a number, come last either way.
      keyed.sort((a, b) => a.total - b.total || isNaN(a.number) - isNaN(b.number)
        || sign * (isNaN(a.number) ? compare(a.text, b.text) : a.number - b.number));
      body.replaceChildren(...keyed.map(({ row }) => row));
    });
  });
}

function search(box) {
  const input = box.querySelector("input");
  const table = box.nextElementSibling.querySelector("table");
  const body = table.tBodies[0];
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const rows = [...body.rows].map((row) => {
    return { row, names: [...row.cells].slice(0, table.dataset.keys).map((cell) => plain(lead(cell))) };
  });
  input.addEventListener("input", () => {
    const wanted = plain(input.value.trim());
    for (const { row, names } of rows) row.hidden = !names.some((name) => name.includes(wanted));
    // The very name comes first: "66" before "166".
    const exact = rows.filter(({ names }) => names.includes(wanted));
    body.replaceChildren(...[...new Set([...exact, ...rows])].map(({ row }) => row));
    for (const head of table.querySelectorAll("[aria-sort]")) head.removeAttribute("aria-sort");
    const found = rows.filter(({ row }) => !row.hidden).length;
    box.querySelector("output").value = wanted ? `${found.toLocaleString("en")} found` : "";
    table.parentElement.scrollTop = 0;
  });
}

document.querySelectorAll(".slider").forEach(slide);
document.querySelectorAll("table.list").forEach(loosen);
document.querySelectorAll(".find").forEach(search);
for (const table of document.querySelectorAll("table.list")) if (table.tBodies[0].rows.length > 5) sort(table);
// A long table opens at its first weak slice.
for (const box of document.querySelectorAll(".long")) {
  box.scrollTop = (box.querySelector("th.bad")?.parentElement.offsetTop ?? 0) - box.clientHeight / 3;
}
for (const part of document.querySelectorAll(".slider, .find, .scripted")) part.hidden = false;
