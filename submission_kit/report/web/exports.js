// Tables as LaTeX and CSV. A table is {header, rows, caption}, and a cell is text, a score or null.

const LATEX = {
  "\\": "\\textbackslash{}", "~": "\\textasciitilde{}", "^": "\\textasciicircum{}",
  "<": "\\textless{}", ">": "\\textgreater{}", "|": "\\textbar{}",
  // At the start of a row, these would be read as options of the line break before them.
  "[": "{[}", "*": "{*}",
  "“": "``", "”": "''",
};
const latexText = text => text.replace(/\s+/g, " ").replace(/[\\~^<>|[*“”&%$#_{}]/g, mark => LATEX[mark] ?? `\\${mark}`);
const latexCell = cell => (typeof cell === "string" ? latexText(cell) : cell === null ? "-" : points(cell));
const latexRow = cells => `    ${cells.join(" & ")} \\\\`;

function latexTable(columns, lines, caption) {
  return [
    "\\begin{table}", "  \\centering", `  \\begin{tabular}{${columns}}`, "    \\hline", ...lines, "    \\hline",
    "  \\end{tabular}", `  \\caption{${latexText(caption)}}`, "\\end{table}",
  ].join("\n");
}

function asLatex({header, rows, caption}) {
  const lines = [latexRow(header.map(latexText)), "    \\hline", ...rows.map(row => latexRow(row.map(latexCell)))];
  return latexTable("l" + "r".repeat(header.length - 1), lines, caption);
}

/** Scores are on a scale of 0 to 1, as in every CSV file of the kit. */
function asCsv({header, rows}) {
  const cell = value => {
    if (typeof value !== "string") return value ?? "";
    // A spreadsheet would run such a cell as a formula.
    const inert = /^([\t\r]|\s*[=+\-@])/.test(value) ? `'${value}` : value;
    return /[",;\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  return [header, ...rows].map(row => row.map(cell).join(",")).join("\n");
}

/** Make the two export buttons within `place` offer the table that `make` gives. */
function offerExports(place, name, make, latex = () => asLatex(make())) {
  one("[name=tex]", place).onclick = () => showExport(`${name}.tex`, latex());
  one("[name=csv]", place).onclick = () => showExport(`${name}.csv`, asCsv(make()));
}

function showExport(name, content) {
  const dialog = one("#export"), save = one("a", dialog), copy = one("[name=copy]", dialog);
  one("textarea", dialog).value = content;
  URL.revokeObjectURL(save.href);
  save.href = URL.createObjectURL(new Blob([content, "\n"], {type: "text/plain"}));
  save.download = name;
  copy.textContent = "Copy";
  copy.onclick = async () => {
    one("textarea", dialog).select();
    await navigator.clipboard.writeText(content);
    copy.textContent = "Copied";
  };
  one("[name=close]", dialog).onclick = () => dialog.close();
  dialog.showModal();
}
