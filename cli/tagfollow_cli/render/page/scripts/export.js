// Exports the chosen rows for a spreadsheet, with full ids and unrounded costs.
const FORMULA = /^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]/;

// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
function sheetCell(index, column) {
  const text = valuesOf(index).join(" ");
  return FORMULA.test(text) && !isNumeric(columns[column]) ? `'${text}` : text;
}

function sheet(chosen, separator) {
  const quoted = (text) => (text.includes('"') || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text);
  const lines = [columns.map(({ name }) => name), ...chosen.map((row) => row.map(sheetCell))];
  return lines.map((cells) => `${cells.map(quoted).join(separator)}\r\n`).join("");
}

function download(chosen) {
  // Without the byte order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", sheet(chosen, ",")], { type: "text/csv" }));
  element("a", { href, download: "tagfollow.csv" }).click();
}

async function copy(chosen, button) {
  const said = () => `Copied ${counted(chosen.length, "row")}`;
  const writing = async () => navigator.clipboard.writeText(sheet(chosen, "\t"));
  button.textContent = await writing().then(said, () => "The browser refused to copy");
}
