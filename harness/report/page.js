"use strict";
const table = document.getElementById("items");
if (table) {
  const rows = Array.from(table.tBodies[0].rows);
  const headers = Array.from(table.tHead.rows[0].cells);
  const filter = document.getElementById("filter");
  const moreButton = table.parentElement.appendChild(document.createElement("button"));
  const collator = new Intl.Collator("en", { numeric: true });
  const pageSize = 200; // Laying out ten thousand rows would take seconds.

  const showRows = (maxRows) => {
    const query = filter.value.toLowerCase();
    const matching = rows.filter((row) => row.textContent.toLowerCase().includes(query));
    table.tBodies[0].replaceChildren(...matching.slice(0, maxRows));
    moreButton.hidden = matching.length <= maxRows;
    moreButton.textContent = `Show more of the other ${matching.length - maxRows}`;
    moreButton.onclick = () => showRows(maxRows * 5);
  };

  const sortByColumn = (header) => {
    const getCell = (row) => row.cells[header.cellIndex];
    const isNumeric = rows.some((row) => "value" in getCell(row).dataset);
    const previousOrder = header.getAttribute("aria-sort");
    const isDescending = previousOrder ? previousOrder === "ascending" : isNumeric;
    const sign = isDescending ? -1 : 1;
    // An empty cell sorts last in both directions.
    const getSortKey = (cell) => (isNumeric ? Number(cell.dataset.value ?? sign * Number.MAX_VALUE) : cell.textContent);
    const keys = new Map(rows.map((row) => [row, getSortKey(getCell(row))]));
    rows.sort((a, b) => sign * (isNumeric ? keys.get(a) - keys.get(b) : collator.compare(keys.get(a), keys.get(b))));
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", isDescending ? "descending" : "ascending");
    showRows(pageSize);
  };

  headers.forEach((header) => header.querySelector("button")?.addEventListener("click", () => sortByColumn(header)));
  filter.addEventListener("input", () => showRows(pageSize));
  showRows(pageSize);
}
