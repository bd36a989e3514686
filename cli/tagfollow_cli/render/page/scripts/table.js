// Draws the chosen rows. On screen, only one page of rows is ever in the document.
const PAGE = 100;
const headers = [...document.querySelectorAll("#rows th")];
let chosen = rows;

// Returns the fragment with some settings changed; null removes one. Unless `page` is given, it goes to page 1.
function changed(settings) {
  const state = addressed();
  for (const [name, value] of Object.entries({ page: null, ...settings })) {
    if (value === null) state.delete(name);
    else state.set(name, value);
  }
  return `#${state}`;
}

const lastPage = () => Math.max(1, Math.ceil(chosen.length / PAGE));
const currentPage = () => Math.min(Math.max(1, parseInt(addressed().get("page")) || 1), lastPage());

function cell(index, position, fullIds) {
  const column = columns[position];
  const made = element("td", { className: column.style });
  made.dataset.label = column.label;
  if (column.style === "money") made.append(moneyText(index));
  else if (column.style === "number") made.append(texts[index] && number(Number(texts[index])));
  else if (column.style === "prose") made.append(texts[index]);
  else if (texts[index] || column.empty) made.append(...valuesOf(index).map((text) => value(text, column, fullIds)));
  return made;
}

// A value links to every row that has it.
function value(text, column, fullIds) {
  const link = element("a", { href: `#${new URLSearchParams({ [column.name]: text })}` }, text || column.empty);
  if (!text) link.className = "none";
  if (column.style === "kind") {
    link.className = "badge";
    link.dataset.kind = text;
  }
  if (column.style !== "id" || fullIds) return element("div", {}, link);
  Object.assign(link, { textContent: shortName(text), title: text });
  const remark = column.name === "vm" && !resourceGroup(text) ? tagValues(text, "name")[0] : resourceGroup(text);
  return element("div", {}, link, remark ? element("small", {}, remark) : "");
}

function drawRows(visible) {
  const [body, fullIds] = [element("tbody"), addressed().has("full")];
  for (const row of visible) body.append(element("tr", {}, ...row.map((index, at) => cell(index, at, fullIds))));
  find("#rows tbody").replaceWith(body);
}

function drawPage() {
  const start = (currentPage() - 1) * PAGE;
  const visible = chosen.slice(start, start + PAGE);
  drawRows(visible);
  const range = `${number(start + 1)}\u2013${number(start + visible.length)} of ${number(chosen.length)}`;
  find("#range").textContent = visible.length ? range : "";
  // A disabled button would drop the keyboard's focus.
  find("#previous").ariaDisabled = currentPage() === 1;
  find("#next").ariaDisabled = currentPage() === lastPage();
  find("#scroll").scrollTop = 0;
}

function drawFilters(state) {
  const filters = [...filtersIn(state), ...(state.get("q") ? [["q", state.get("q")]] : [])];
  const chips = filters.map(([name, text]) => {
    const rest = new URLSearchParams(changed({}).slice(1));
    rest.delete(name, text);
    const label = filterLabel(name, text);
    return element("li", {}, element("a", { href: `#${rest}`, className: "chip", title: "Remove this filter" }, label));
  });
  if (chips.length) chips.push(element("li", { className: "clear" }, element("a", { href: "#" }, "Show every row")));
  find("#chosen").replaceChildren(...chips);
}

function filterLabel(name, text) {
  if (name === "group") return text;
  if (name === "q") return `Search: ${text}`;
  const field = fields.get(name.toLowerCase());
  return `${field?.label ?? name} is ${shortName(text) || field?.empty || "empty"}`;
}

function draw() {
  const state = addressed();
  chosen = choose(state);
  const share = chosen.length < rows.length ? `${number(chosen.length)} of ` : "";
  const summary = [share + counted(rows.length, "row"), ...totals(chosen)].join(" \u00b7 ");
  find("#totals").textContent = chosen.length ? summary : "No row matches";
  // Setting the same text again would move the caret.
  if (find("#search").value !== (state.get("q") ?? "")) find("#search").value = state.get("q") ?? "";
  find("#full").checked = state.has("full");
  find("#copy").textContent = "Copy";
  columns.forEach(({ name }, position) => {
    const order = state.get("sort");
    headers[position].ariaSort = order === name ? "ascending" : order === `-${name}` ? "descending" : null;
  });
  drawFilters(state);
  drawPage();
}
