// Fills in each list of items in a report. _examples.py writes the data. Users' text only ever goes into textContent.
for (const browser of document.querySelectorAll(".browser")) {
  const data = JSON.parse(browser.querySelector("script").textContent);
  const [form, status, list, more] = ["form", "[role=status]", ".rows", "button"].map((s) => browser.querySelector(s));
  const outcomes = { unlabelled: "no label", unscored: "not scored" };
  const items = data.rows.map(([id, text, label, predicted, outcome, margin], place) => (
    { id, text, label, predicted, outcome: outcomes[outcome] ?? outcome, margin, place }
  ));
  const filters = ["outcome", "label", "predicted"];
  let chosen = [];

  const element = (tag, className, textContent) => Object.assign(document.createElement(tag), { className, textContent });
  const rounded = (value) => (Math.abs(value) < 0.005 && value !== 0 ? value.toPrecision(1) : value.toFixed(2));

  // An item's picture is HTML that the library wrote, with its text already escaped.
  const picture = async (item) => {
    const packed = atob(data.batches[Math.floor(item.place / data.batch_size)]);
    const bytes = new Blob([Uint8Array.from(packed, (character) => character.charCodeAt(0))]);
    const batch = await new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
    return batch[item.place % data.batch_size];
  };

  const row = (item) => {
    const [details, summary, body] = ["details", "summary", "div"].map((tag) => document.createElement(tag));
    const facts = [`item ${item.id}`];
    if (item.label) facts.push(`label ${item.label}`);
    if (item.predicted) facts.push(`predicted ${item.predicted}`);
    if (item.margin !== null) facts.push(`margin ${rounded(item.margin)}`);
    const look = { hit: "held", miss: "failed" }[item.outcome] ?? "";
    const text = Object.assign(element("span", "text", item.text), { dir: "auto" });
    summary.append(element("b", look, item.outcome), " ", element("small", "", facts.join(" · ")), text);
    details.append(summary, body);
    details.addEventListener("toggle", async () => { body.innerHTML = await picture(item); }, { once: true });
    return details;
  };

  // The list starts short, and grows fourfold at each press.
  const extend = () => {
    const shown = list.childElementCount;
    list.append(...chosen.slice(shown, Math.max(20, 4 * shown)).map(row));
    more.hidden = list.childElementCount === chosen.length;
    status.textContent = `${chosen.length} of ${items.length} items match`
      + (more.hidden ? "." : `. The first ${list.childElementCount} are shown.`);
  };

  const update = () => {
    const words = form.words.value.trim().toLowerCase();
    const active = filters.filter((name) => form[name].selectedIndex > 0);
    const order = Number(form.order.value);
    chosen = items.filter((item) => active.every((name) => item[name] === form[name].value)
      && `${item.id} ${item.text}`.toLowerCase().includes(words));
    if (order) chosen.sort((a, b) => (a.margin === null) - (b.margin === null) || order * (a.margin - b.margin));
    list.replaceChildren();
    extend();
  };

  for (const name of filters) {
    const values = [...new Set(items.map((item) => item[name]))].sort();
    form[name].append(new Option("any"), ...values.map((value) => new Option(value || "(none)", value)));
  }
  form.hidden = false;
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", extend);
  update();
}
