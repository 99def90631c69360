// A dropped file goes to the field that it lands on, whatever its type. Elsewhere it does nothing.
import { pickers } from "./pickers.js";

let marked = null;

const hasFiles = (event) => event.dataTransfer?.types.includes("Files");
// Firefox may give a text node as the target.
const zoneOf = ({ target }) => (target.closest ? target : target.parentElement)?.closest("[data-drop]");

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
  const picker = pickers[zone.dataset.drop];
  if (files.length > 1) picker.refuse("Drop one file at a time.");
  else picker.offer(files[0]);
};
