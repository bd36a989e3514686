// Filters and sorts the rows according to the URL's fragment, which is the page's only state:
//   #group=NAME&COLUMN=VALUE&tag:KEY=VALUE&q=WORDS&sort=-COLUMN&page=2&full=1
// A row must match every field that is given, on any one of that field's values.
const addressed = () => new URLSearchParams(location.hash.slice(1));
const SETTINGS = ["q", "sort", "page", "full"];
const filtersIn = (state) => [...state].filter(([name]) => !SETTINGS.includes(name));

function choose(state) {
  let chosen = state.has("group") ? inGroups(state.getAll("group")) : rows;
  for (const name of new Set(filtersIn(state).map(([name]) => name))) {
    if (name !== "group") chosen = chosen.filter(hasExactly(name, state.getAll(name)));
  }
  for (const matches of searches(state.get("q") ?? "")) chosen = chosen.filter(matches);
  return sorted(chosen, state.get("sort") ?? "");
}

function inGroups(names) {
  return [...new Set(names.flatMap((name) => groups.get(name) ?? []))].map((number) => rows[number]);
}

function hasExactly(name, wanted) {
  const field = fields.get(name.toLowerCase());
  if (!field) return () => false;
  // The portal spells an Azure id in mixed case, and people know a resource by its name.
  const folded = wanted.map((text) => text.toLowerCase());
  const isNamed = (id) => [id, lastName(id), shortName(id)].some((text) => folded.includes(text.toLowerCase()));
  const isWanted = field.holdsIds ? isNamed : (value) => wanted.includes(value);
  const hit = remembered((index) => field.valuesOf(index).some(isWanted));
  return (row) => hit(row[field.column]);
}

const normal = (text) => text.toLowerCase().trim().replace(/\s+/g, " ");
const termsOf = remembered((index) =>
  valuesOf(index)
    .flatMap((value) => [value, shortName(value), resourceGroup(value) ?? "", ...tagsOf(value).map((tag) => tag[1])])
    .filter(Boolean)
    .map(normal),
);

// A word that equals a whole name or value matches exactly, so vm-1 does not find vm-10. Others match as substrings.
function searches(query) {
  const whole = normal(query);
  if (!whole) return [];
  const pasted = new Set(inGroups(linesReading(whole)));
  if (pasted.size) return [(row) => pasted.has(row)];
  const isTerm = (text) => texts.some((_, index) => termsOf(index).includes(text));
  return (isTerm(whole) ? [whole] : whole.split(" ")).map((word) => {
    const fits = isTerm(word) ? (term) => term === word : (term) => term.includes(word);
    const hit = remembered((index) => termsOf(index).some(fits));
    return (row) => row.some(hit);
  });
}

// Returns the groups whose line in the summary has this text, with or without its first and last cells.
function linesReading(text) {
  return [...document.querySelectorAll(".lines tr:has(a)")].flatMap((line) => {
    const [kind, title, extent] = [...line.cells].map((cell) => cell.textContent);
    const readings = [[title], [title, extent], ...(title ? [[kind, title]] : []), [kind, title, extent]];
    const isIt = readings.some((cells) => normal(cells.join(" ")) === text);
    return isIt ? new URLSearchParams(line.querySelector("a").hash.slice(1)).getAll("group") : [];
  });
}

const { compare } = new Intl.Collator("en", { numeric: true });
const ranksByColumn = [];

// Collating is slow, so each distinct text is ranked once and the rows are sorted by rank.
function ranksOf(column) {
  const byNumber = isNumeric(columns[column]);
  const keyOf = (index) => (byNumber ? Number(texts[index]) : valuesOf(index).map(shortName).join());
  const ranks = new Uint32Array(texts.length);
  [...new Set(rows.map((row) => row[column]))]
    .map((index) => [index, keyOf(index)])
    .sort(([, a], [, b]) => (byNumber ? a - b : compare(a, b)))
    .forEach(([index], rank) => (ranks[index] = rank));
  return ranks;
}

function sorted(chosen, order) {
  const column = columnNamed(order.replace(/^-/, ""));
  if (column < 0) return chosen;
  const [ranks, sign] = [(ranksByColumn[column] ??= ranksOf(column)), order.startsWith("-") ? -1 : 1];
  return chosen.toSorted((a, b) => sign * (ranks[a[column]] - ranks[b[column]]));
}
