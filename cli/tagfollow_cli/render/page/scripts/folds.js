// A long table in the summary shows only its first lines until the reader expands it or prints the page.
function fold(table) {
  const [total, most] = [table.tBodies.length, Number(table.dataset.most ?? 10)];
  if (total <= most + 2) return;
  const rest = [...table.tBodies].slice(most);
  const button = element("button", { className: "more" });
  const show = (open) => {
    for (const body of rest) body.classList.toggle("folded", !open);
    button.textContent = open ? "Show fewer" : `Show all ${number(total)} ${table.dataset.fold}`;
    button.ariaExpanded = open;
  };
  button.onclick = () => {
    const open = button.ariaExpanded === "false";
    show(open);
    if (!open) button.scrollIntoView({ block: "nearest" });
  };
  show(false);
  table.after(button);
}

document.querySelectorAll("[data-fold]").forEach(fold);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((advice) => (advice.open = true)));
