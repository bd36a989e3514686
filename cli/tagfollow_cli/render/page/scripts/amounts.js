// Totals, formatted in the same way as in the summary above the table.
const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

function rounding(digits, roundingMode) {
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return new Intl.NumberFormat("en", { ...options, roundingMode, signDisplay: "negative" }).format;
}
const [toCents, toTenths, toWhole] = [rounding(2, "halfExpand"), rounding(1, "halfEven"), rounding(0, "halfEven")];

function sizeText(gib) {
  const exact = `${number(gib)} GiB`;
  return gib < 1024 ? exact : `${(gib < 10 * 1024 ? toTenths : toWhole)(gib / 1024)} TiB (${exact})`;
}

// Money is summed as integer multiples of a tiny unit, never as floats.
const DECIMALS = 18;
const moneyUnits = remembered((index) => {
  const [whole, fraction = ""] = texts[index].split(".");
  return BigInt(whole + fraction.padEnd(DECIMALS, "0").slice(0, DECIMALS));
});
const moneyText = remembered((index) => toCents(texts[index]));

// A resource with several rows counts once.
function totals(chosen) {
  const resources = [...new Map(chosen.map((row) => [row[RESOURCE], row])).values()];
  const gib = resources.reduce((sum, row) => sum + Number(texts[row[GIB]]), 0);
  const parts = [counted(resources.length, "resource"), sizeText(gib)];
  if (COST >= 0) {
    const units = resources.reduce((sum, row) => sum + moneyUnits(row[COST]), 0n);
    parts.push(`${toCents(`${units}e-${DECIMALS}`)} ${columns[COST].unit}`.trim());
  }
  return parts;
}
