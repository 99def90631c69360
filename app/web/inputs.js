// The photo with its faces, and the speech: chosen, dropped or recorded.
import { post } from "./api.js";
import { $, element, reportingTo, setSource } from "./dom.js";

export const chosen = { photo: null, speech: null };
export const chosenFace = () => Number($("faces").querySelector(":checked")?.value ?? 0);

const usePhoto = reportingTo("photo-error", async (file) => {
  chosen.photo = file;
  $("form-error").textContent = "";
  $("portrait").hidden = true;
  $("faces").replaceChildren();
  $("photo-name").textContent = file.name;
  $("photo-hint").textContent = "Looking for faces…";
  const found = await post("/v1/faces/speakers", { image: file }).catch((error) => error);
  if (chosen.photo !== file) return; // another photo came meanwhile
  if (found instanceof Error) {
    chosen.photo = null;
    $("photo-hint").textContent = "Choose another photo.";
    throw found;
  }
  $("picture").src = found.picture;
  $("faces").replaceChildren(...found.boxes.map((box, index) => faceButton(box, index, found.size)));
  $("portrait").hidden = false;
  const count = found.boxes.length;
  $("photo-hint").textContent = count > 1 ? `${count} faces. Pick the one that speaks.` : "One face found.";
});

function faceButton([left, top, right, bottom], index, [width, height]) {
  const button = element("input", { type: "radio", name: "face", value: index, checked: index === 0 });
  button.ariaLabel = `Face ${index + 1}`;
  const x = (pixels) => (100 * Math.min(Math.max(pixels, 0), width)) / width;
  const y = (pixels) => (100 * Math.min(Math.max(pixels, 0), height)) / height;
  const place = { left: x(left), top: y(top), width: x(right) - x(left), height: y(bottom) - y(top) };
  for (const [name, percent] of Object.entries(place)) button.style[name] = `${percent}%`;
  return button;
}

const speechPrompt = $("speech-name").textContent;

function useSpeech(file) {
  chosen.speech = file;
  $("speech-error").textContent = $("form-error").textContent = "";
  $("speech-name").textContent = file?.name ?? speechPrompt;
  $("no-speech").hidden = !file;
  setSource($("listen"), file && URL.createObjectURL(file));
}

function useMotion() {
  $("form-error").textContent = "";
  $("no-motion").hidden = !$("motion").files.length;
}

let recorder = null;

/** Resolves once a recording under way has become the chosen speech. */
export async function stopRecording() {
  if (recorder?.state !== "recording") return;
  await new Promise((resolve) => {
    recorder.addEventListener("stop", resolve);
    recorder.stop();
  });
}

async function record() {
  if (!navigator.mediaDevices) throw new Error("Browsers record only on https or localhost. Choose a file.");
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
    throw new Error("The microphone is missing or was not allowed. Choose a file instead.");
  });
  await stopRecording();
  const began = Date.now();
  const show = () => ($("record").textContent = `Stop (${Math.floor((Date.now() - began) / 1000)} s)`);
  const clock = setInterval(show, 250);
  recorder = new MediaRecorder(stream);
  recorder.ondataavailable = ({ data }) => useSpeech(new File([data], "recording", { type: data.type }));
  recorder.onstop = () => {
    clearInterval(clock);
    for (const track of stream.getTracks()) track.stop();
    $("record").classList.remove("on");
    $("record").textContent = "Record";
  };
  recorder.start();
  $("record").classList.add("on");
  show();
}

async function example(name) {
  return new File([await (await fetch(`/static/${name}`)).blob()], name);
}

for (const [id, use] of Object.entries({ photo: usePhoto, speech: useSpeech })) {
  $(id).onchange = () => {
    if ($(id).files[0]) use($(id).files[0]);
    $(id).value = ""; // so that the same file can be chosen again
  };
  $(`${id}-drop`).ondragover = (event) => event.currentTarget.classList.add("over");
  $(`${id}-drop`).ondragleave = $(`${id}-drop`).ondrop = (event) => event.currentTarget.classList.remove("over");
}

// A file may land anywhere on the page: its type says what it is.
document.ondragover = (event) => event.target === $("motion") || event.preventDefault();
document.ondrop = (event) => {
  if (event.target === $("motion")) return;
  event.preventDefault();
  for (const file of event.dataTransfer.files) {
    const sounds = file.type ? /^(audio|video)\//.test(file.type) : $("speech-drop").contains(event.target);
    (sounds ? useSpeech : usePhoto)(file);
  }
};

$("motion").onchange = useMotion;
$("no-motion").onclick = () => {
  $("motion").value = "";
  useMotion();
  $("motion").focus();
};
$("no-speech").onclick = () => {
  useSpeech(null);
  $("speech").focus();
};
$("record").onclick = reportingTo("speech-error", () => (recorder?.state === "recording" ? stopRecording() : record()));
$("example").onclick = reportingTo("photo-error", async () => {
  useSpeech(await example("example.mp3"));
  await usePhoto(await example("example.jpg"));
});
