// Reads the pasted-files format in the browser, and sends the server each file's rows and bytes: whole
// numbers, and nothing else. It mirrors estimator/pasted.py; both must pass tests/estimator/pasted_cases.json.

const SPACE = " \\t\\v\\f\\u00a0\\u2007\\u200b\\u202f\\u3000\\ufeff";
const IS_SPACE = new RegExp(`[${SPACE}]`);
const BLANK = new RegExp(`^[${SPACE},;"]*$`);
const SEPARATORS = ["\t", ";", ","];
const CELL = Object.fromEntries(
  SEPARATORS.map((mark) => [mark, new RegExp(`( *)"((?:[^"]|"")*)" *(?=${mark}|$)|[^${mark}]*`, "y")]),
);
const PAUSE_MS = 350;

class Mistake extends Error {}

const utf8Length = (text) => new TextEncoder().encode(text).length;
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function trim(text) {
  let [start, end] = [0, text.length];
  while (start < end && IS_SPACE.test(text[start])) start++;
  while (end > start && IS_SPACE.test(text[end - 1])) end--;
  return text.slice(start, end);
}

function separatorOf(lines) {
  const bare = lines.map((line) => line.text.replace(/(^|[\t;,]) *"(?:[^"]|"")*"/g, "$1"));
  const shared = SEPARATORS.filter((mark) => bare.every((text) => text.includes(mark)));
  if (shared.join("") === ";," && bare.every((text) => /^[^;,]*,[^;]*; /.test(text))) return ",";
  return shared[0];
}

function split(line, separator = separatorOf([line]) ?? ",") {
  const cells = [];
  const pattern = CELL[separator];
  for (let position = 0; position <= line.text.length; position = pattern.lastIndex + 1) {
    pattern.lastIndex = position;
    const [whole, indent, quoted] = pattern.exec(line.text);
    cells.push(quoted === undefined ? whole : indent + quoted.replaceAll('""', '"'));
  }
  const [name, ...values] = cells;
  while (values.length && !trim(values.at(-1))) values.pop();
  return [trim(name), trim(separator === "\t" ? values.filter(Boolean).join(", ") : values.join(separator))];
}

function headingsOf(line) {
  const [name, value] = split(line);
  return `${name}\n${value.split(/[,;]/)[0]}`.toLowerCase();
}

function readBlock([first, ...lines]) {
  const refuse = (line, message) => {
    throw new Mistake(`Line ${line.number}: ${message}`);
  };
  const [name, beside] = split(first);
  if (beside) {
    refuse(first, "a block must start with its file's name, and this is a row. Add a name above it, or put a name that holds a comma in quotes.");
  }
  const shared = separatorOf(lines);
  const headings = lines.length ? headingsOf(lines[0]) : "";
  if (headings === "value\nname") refuse(lines[0], "the columns are swapped. Put the names first.");
  if (headings === "name\nvalue") lines.shift();
  if (!lines.length) refuse(first, "this file has no rows. Put “name, value” rows right under its name.");
  const rows = lines.map((line) => {
    const [rowName, value] = split(line, shared);
    if (value.lastIndexOf('"') === 0 && !line.text.endsWith('"')) {
      refuse(line, "a quote is not closed. A row must stay on one line.");
    }
    if (!value) refuse(line, "this row has no value. Write it as “name, value”.");
    if (!rowName) refuse(line, "this row has no name. Write it as “name, value”.");
    return [rowName, value];
  });
  return { name, rows };
}

export function readPasted(text, { mostBytes, mostFiles }) {
  if (utf8Length(text) > mostBytes) throw new Mistake(`The text is over the limit of ${mostBytes / 1e6} MB.`);
  const blocks = [[]];
  text.split(/\r\n|\r|\n/).forEach((line, index) => {
    if (BLANK.test(line)) blocks.push([]);
    else blocks.at(-1).push({ number: index + 1, text: trim(line) });
  });
  const files = blocks.filter((block) => block.length).map(readBlock);
  if (files.length > mostFiles) {
    throw new Mistake(`The text holds ${counted(files.length, "file")}, and the limit is ${mostFiles.toLocaleString("en")}.`);
  }
  return files;
}

export const sizeOf = ({ rows }) => [rows.length, utf8Length(rows.map((row) => row.join(", ")).join("\n"))];

export default function ({ parentElement, data, setStateValue }) {
  const box = parentElement.querySelector("textarea");
  const status = parentElement.querySelector("output");
  let timer;

  function count() {
    let sizes = [];
    try {
      sizes = readPasted(box.value, data).map(sizeOf);
      const [rows, bytes] = [0, 1].map((part) => sizes.reduce((sum, size) => sum + size[part], 0));
      const found = [counted(sizes.length, "file"), counted(rows, "row"), counted(bytes, "byte")];
      status.textContent = sizes.length ? `Counted here: ${found.join(", ")}.` : "";
      status.className = "";
    } catch (error) {
      status.textContent = error instanceof Mistake ? error.message : "This browser could not read the text.";
      status.className = "mistake";
    }
    setStateValue("sizes", sizes);
  }

  // Streamlit takes some letters as shortcuts, and cannot see that these are typed in a text box.
  box.onkeydown = (event) => event.stopPropagation();
  box.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(count, PAUSE_MS);
  };
}
