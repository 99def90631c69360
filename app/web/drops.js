// A dropped file goes to the field that it lands on, whatever its type. Elsewhere it does nothing.
import { pickers } from "./pickers.js";

let marked = null;

const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
// Firefox may give a text node as the target.
const elementOf = (node) => (node.closest ? node : node.parentElement);

/** Returns the innermost zone under the pointer, unless its picker is not on show. */
function zoneOf({ target }) {
  const zone = elementOf(target)?.closest("[data-drop]");
  const picker = pickers[zone?.dataset.drop];
  return picker && (zone.matches("details") || !picker.root.closest("[hidden]")) ? zone : null;
}

function mark(zone) {
  marked?.classList.remove("over");
  marked = zone;
  marked?.classList.add("over");
}

document.ondragover = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  mark(zoneOf(event));
  event.dataTransfer.dropEffect = marked ? "copy" : "none";
};
document.ondragleave = () => mark(null);
document.ondrop = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault(); // Otherwise the browser would leave the page to show the file.
  mark(null);
  const [zone, files] = [zoneOf(event), event.dataTransfer.files];
  if (!zone || !files.length) return;
  if (zone.matches("details")) zone.open = true;
  pickers[zone.dataset.drop].take([...files]);
};
